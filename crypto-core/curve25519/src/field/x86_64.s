// This file implements arithmetic modulo the prime p = 2^255 - 19 on x86-64. The routines keep the contracts
// of `FieldArithmetic` in element.rs.
//
// On entry, rsi points to the operand a and rdi to the operand b. Each is four 64-bit words, with the least
// significant first. The result is returned in r8..r11, and the routine that returns both a difference and a
// sum puts the sum in r12..r15. A 512-bit product is built in r8..r15. The macros' arguments a and b are the
// addresses of the operands.

.p2align 3
.Lthirty_eight: .quad 38

// Sets a register that holds zero to 38 if the carry flag is set. A carry out of the fourth word stands for
// 2^256, which is 38 modulo the field's prime.
.macro set_38_if_carry register
    cmovb \register, [rip + .Lthirty_eight]
.endm

// Combines four registers with the four 64-bit words in memory at `at`. The instruction `first` is applied to
// the lowest word, and the instruction `next` to the other three.
.macro for_each_word first, next, at, w0=r8, w1=r9, w2=r10, w3=r11
    \first \w0, [\at]
    \next \w1, [\at + 8]
    \next \w2, [\at + 16]
    \next \w3, [\at + 24]
.endm

// Adds the number at address b to r8..r11, or subtracts it, and wraps a carry or borrow round modulo the
// field's prime. The result is final if that number is below 2^255 + 2^62. A larger number may leave one more
// carry in the flag.
.macro add_or_sub_wrapping first, next, b
    xor eax, eax
    for_each_word \first, \next, \b
    set_38_if_carry rax
    \first r8, rax
    \next r9, 0
    \next r10, 0
    \next r11, 0
.endm

// Adds or subtracts two field elements. Each carry out of the top word is added
// back as 38. A second such carry leaves less than 38 in the lowest word, so the next 38 fits there. Borrows
// work in the same way.
.macro field_add_or_sub first, next, a, b
    xor edx, edx
    for_each_word mov, mov, \a
    add_or_sub_wrapping \first, \next, \b
    set_38_if_carry rdx
    \first r8, rdx
.endm

core25519_begin_routine core25519_x86_add
    field_add_or_sub add, adc, rsi, rdi
core25519_end_routine core25519_x86_add

core25519_begin_routine core25519_x86_sub
    field_add_or_sub sub, sbb, rsi, rdi
core25519_end_routine core25519_x86_sub

// Puts the sum of r8..r11 and the number at address b into r12..r15. Both operands must be below 2^255 +
// 2^62. If their sum overflows 256 bits, less than 2^63 is left, so the 38 that replaces the carry fits in
// the lowest word.
.macro add_tight_operands b
    xor edx, edx
    for_each_word mov, mov, \b, r12, r13, r14, r15
    add r12, r8
    adc r13, r9
    adc r14, r10
    adc r15, r11
    set_38_if_carry rdx
    add r12, rdx
.endm

core25519_begin_routine core25519_x86_sum_and_diff
    for_each_word mov, mov, rsi
    add_tight_operands rdi
    add_or_sub_wrapping sub, sbb, rdi
core25519_end_routine core25519_x86_sum_and_diff

// Reduces the five-word number r8..r11 + 2^256 * top into r8..r11. The bits from bit 255 upwards are
// multiplied by 19 and added back, since 2^255 is 19 modulo the field's prime. The result is below 2^255 +
// 2^62.
.macro reduce_top_word top
    btr r11, 63
    adc \top, \top
    imul \top, \top, 19
    add r8, \top
    adc r9, 0
    adc r10, 0
    adc r11, 0
.endm

// The multiplications from here on use MUL and one carry flag, so they run on any x86-64 CPU.

// Computes word + factor * high + carry, and leaves the low 64 bits in `word` and the high 64 bits in rcx.
.macro mul_add_word word, factor, high, carry
    mov eax, \factor
    mul \high
    .irp addend, rax, \carry
    .ifnb \addend
    add \word, \addend
    adc rdx, 0
    .endif
    .endr
    mov rcx, rdx
.endm

// Adds `factor` times the four-word number r12..r15 to r8..r11, modulo the field's prime.
.macro mul_add_and_reduce factor
    mul_add_word r8, \factor, r12
    mul_add_word r9, \factor, r13, rcx
    mul_add_word r10, \factor, r14, rcx
    mul_add_word r11, \factor, r15, rcx
    reduce_top_word rcx
.endm

// Adds the 128-bit product in rdx:rax to the three-word sum in high:middle:low. The argument `high` is left
// out where the sum cannot carry that far.
.macro accumulate_product low, middle, high
    add \low, rax
    adc \middle, rdx
    .ifnb \high
    adc \high, 0
    .endif
.endm

.macro add_partial_product a, b, i, j, low, middle, high
    mov rax, [\a + 8 * \i]
    mul qword ptr [\b + 8 * \j]
    accumulate_product \low, \middle, \high
.endm

.macro add_partial_product_twice a, i, j, low, middle, high
    add_partial_product \a, \a, \i, \j, \low, \middle, \high
    accumulate_product \low, \middle, \high
.endm

.macro begin_product a, b
    mov rax, [\a]
    mul qword ptr [\b]
    mov r8, rax
    mov r9, rdx
    .irp word, r10d, r11d, r12d, r13d, r14d, r15d
    xor \word, \word
    .endr
.endm

.macro x86_field_mul a, b, spare
    begin_product \a, \b
    add_partial_product \a, \b, 0, 1, r9, r10
    add_partial_product \a, \b, 1, 0, r9, r10, r11
    add_partial_product \a, \b, 0, 2, r10, r11
    add_partial_product \a, \b, 1, 1, r10, r11, r12
    add_partial_product \a, \b, 2, 0, r10, r11, r12
    add_partial_product \a, \b, 0, 3, r11, r12, r13
    add_partial_product \a, \b, 1, 2, r11, r12, r13
    add_partial_product \a, \b, 2, 1, r11, r12, r13
    add_partial_product \a, \b, 3, 0, r11, r12, r13
    add_partial_product \a, \b, 1, 3, r12, r13, r14
    add_partial_product \a, \b, 2, 2, r12, r13, r14
    add_partial_product \a, \b, 3, 1, r12, r13, r14
    add_partial_product \a, \b, 2, 3, r13, r14, r15
    add_partial_product \a, \b, 3, 2, r13, r14, r15
    add_partial_product \a, \b, 3, 3, r14, r15
    mul_add_and_reduce 38
.endm

.macro x86_field_square a, spare
    begin_product \a, \a
    add_partial_product \a, \a, 0, 1, r9, r10
    accumulate_product r9, r10, r11
    add_partial_product \a, \a, 0, 2, r10, r11
    accumulate_product r10, r11, r12
    add_partial_product \a, \a, 1, 1, r10, r11, r12
    add_partial_product_twice \a, 0, 3, r11, r12, r13
    add_partial_product_twice \a, 1, 2, r11, r12, r13
    add_partial_product_twice \a, 1, 3, r12, r13, r14
    add_partial_product \a, \a, 2, 2, r12, r13, r14
    add_partial_product_twice \a, 2, 3, r13, r14, r15
    add_partial_product \a, \a, 3, 3, r14, r15
    mul_add_and_reduce 38
.endm

// The multiplications from here on need a CPU with the instructions MULX, ADCX and ADOX.

// Multiplies rdx by `factor`, and adds the product's low half to `low` and its high half to `high`. The low
// halves pass their carries on in the carry flag and the high halves in the overflow flag, so the two
// sequences of additions do not wait for each other.
.macro mul_add_two_chains factor, low, high
    mulx rcx, rax, \factor
    adcx \low, rax
    adox \high, rcx
.endm

// Multiplies the four-word number a0..a3 by rdx, adds the four-word number t0..t3, and leaves the five-word
// result in t0..t4.
.macro mul_add_row a0, a1, a2, a3, t0, t1, t2, t3, t4
    xor \t4, \t4
    mul_add_two_chains \a0, \t0, \t1
    mul_add_two_chains \a1, \t1, \t2
    mul_add_two_chains \a2, \t2, \t3
    mul_add_two_chains \a3, \t3, \t4
    adc \t4, 0
.endm

.macro mul_add_row_from_memory a, factor, words:vararg
    mov rdx, [\factor]
    mul_add_row [\a], [\a+8], [\a+16], [\a+24], \words
.endm

// Reduces the 512-bit product in r8..r15 modulo the field's prime, into r8..r11.
.macro reduce_product spare
    mov edx, 38
    mul_add_row r12, r13, r14, r15, r8, r9, r10, r11, \spare
    reduce_top_word \spare
.endm

.macro adx_field_mul a, b, spare
    mov rdx, [\b]
    mulx r9, r8, [\a]
    mulx r10, rax, [\a + 8]
    add r9, rax
    mulx r11, rax, [\a + 16]
    adc r10, rax
    mulx r12, rax, [\a + 24]
    adc r11, rax
    adc r12, 0
    mul_add_row_from_memory \a, \b+8, r9, r10, r11, r12, r13
    mul_add_row_from_memory \a, \b+16, r10, r11, r12, r13, r14
    mul_add_row_from_memory \a, \b+24, r11, r12, r13, r14, r15
    reduce_product \spare
.endm

// Doubles `word` and adds `half` to it, which is half of the square of one word of the operand. The doubling
// carries through the carry flag, and the addition through the overflow flag.
.macro double_and_add word, half
    adcx \word, \word
    adox \word, \half
.endm

// Puts the 512-bit square of the number at address a into r8..r15, except that the carry flag and the
// overflow flag each still hold a carry for r15. The macro leaves zero in rax. The registers r9..r14 first
// get the six products of two different words, and each word is squared while it is in rdx.
.macro square_before_last_carries a, spare
    mov rdx, [\a]
    mulx \spare, r8, rdx
    mulx r10, r9, [\a + 8]
    mulx r11, rax, [\a + 16]
    add r10, rax
    mulx r12, rax, [\a + 24]
    adc r11, rax
    mov rdx, [\a + 8]
    mulx r13, rax, [\a + 24]
    adc r12, rax
    adc r13, 0
    mulx rcx, rax, [\a + 16]
    add r11, rax
    adc r12, rcx
    mulx rcx, r15, rdx
    mov rdx, [\a + 16]
    mulx r14, rax, [\a + 24]
    adc r13, rax
    adc r14, 0
    xor eax, eax
    double_and_add r9, \spare
    double_and_add r10, r15
    double_and_add r11, rcx
    mulx rcx, \spare, rdx
    double_and_add r12, \spare
    double_and_add r13, rcx
    mov rdx, [\a + 24]
    mulx r15, \spare, rdx
    double_and_add r14, \spare
.endm

.macro adx_field_square a, spare
    square_before_last_carries \a, \spare
    adox r15, rax
    adc r15, 0
    reduce_product \spare
.endm

.irp kind, x86, adx
core25519_begin_routine core25519_\kind\()_mul
    \kind\()_field_mul rsi, rdi, rdi
core25519_end_routine core25519_\kind\()_mul

core25519_begin_routine core25519_\kind\()_square
    \kind\()_field_square rsi, rdi
core25519_end_routine core25519_\kind\()_square
.endr
