// Arithmetic modulo p = 2^255 - 19 on x86-64, with the contracts of `Arithmetic` in element.rs.
//
// In:  a at [rsi], b at [rdi].
// Out: r8 to r11. The butterfly's sum is in r12 to r15.
// A product of eight words is built in r8 to r15. The macros take the addresses of their operands.

.p2align 3
.Lthirty_eight: .quad 38

// Sets the register, which holds zero, to what a carry out of the fourth word is worth.
.macro worth register
    cmovb \register, [rip + .Lthirty_eight]
.endm

.macro each_word first, next, at, w0=r8, w1=r9, w2=r10, w3=r11
    \first \w0, [\at]
    \next \w1, [\at + 8]
    \next \w2, [\at + 16]
    \next \w3, [\at + 24]
.endm

// r8..r11 += b, or -= b. It is complete if b is tight. If not, it may carry once more.
.macro wrapping first, next, b
    xor eax, eax
    each_word \first, \next, \b
    worth rax
    \first r8, rax
    \next r9, 0
    \next r10, 0
    \next r11, 0
.endm

// A second carry leaves less than 38 in the first word, so the next 38 fits there. Borrows mirror this.
.macro add_or_sub name, first, next
core25519_routine \name
    xor edx, edx
    each_word mov, mov, rsi
    wrapping \first, \next, rdi
    worth rdx
    \first r8, rdx
core25519_end \name
.endm

add_or_sub core25519_x86_add, add, adc
add_or_sub core25519_x86_sub, sub, sbb

// r12..r15 = r8..r11 + b, both tight. If that carries, it leaves less than 2^63.
.macro tight_sum b
    xor edx, edx
    each_word mov, mov, \b, r12, r13, r14, r15
    add r12, r8
    adc r13, r9
    adc r14, r10
    adc r15, r11
    worth rdx
    add r12, rdx
.endm

core25519_routine core25519_x86_butterfly
    each_word mov, mov, rsi
    tight_sum rdi
    wrapping sub, sbb, rdi
core25519_end core25519_x86_butterfly

// r8..r11 += 2^256 * top, by 2^255 = 19. The result is tight.
.macro fold top
    btr r11, 63
    adc \top, \top
    imul \top, \top, 19
    add r8, \top
    adc r9, 0
    adc r10, 0
    adc r11, 0
.endm

// ---- One carry chain, with MUL: any x86-64 ----

// rcx:word = word + factor * high + carry
.macro scale_word word, factor, high, carry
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

// r8..r11 += factor * r12..r15
.macro scale_one_chain factor
    scale_word r8, \factor, r12
    scale_word r9, \factor, r13, rcx
    scale_word r10, \factor, r14, rcx
    scale_word r11, \factor, r15, rcx
    fold rcx
.endm

core25519_routine core25519_x86_times_a24_plus
    each_word mov, mov, rsi, r12, r13, r14, r15
    each_word mov, mov, rdi
    scale_one_chain 121665
core25519_end core25519_x86_times_a24_plus

// high:middle:low += rdx:rax. A sum that cannot reach `high` leaves it out.
.macro accumulate low, middle, high
    add \low, rax
    adc \middle, rdx
    .ifnb \high
    adc \high, 0
    .endif
.endm

.macro term b, i, j, low, middle, high
    mov rax, [rsi + 8 * \i]
    mul qword ptr [\b + 8 * \j]
    accumulate \low, \middle, \high
.endm

.macro twice i, j, low, middle, high
    term rsi, \i, \j, \low, \middle, \high
    accumulate \low, \middle, \high
.endm

.macro first_column b
    mov rax, [rsi]
    mul qword ptr [\b]
    mov r8, rax
    mov r9, rdx
    .irp word, r10d, r11d, r12d, r13d, r14d, r15d
    xor \word, \word
    .endr
.endm

core25519_routine core25519_x86_mul
    first_column rdi
    term rdi, 0, 1, r9, r10
    term rdi, 1, 0, r9, r10, r11
    term rdi, 0, 2, r10, r11
    term rdi, 1, 1, r10, r11, r12
    term rdi, 2, 0, r10, r11, r12
    term rdi, 0, 3, r11, r12, r13
    term rdi, 1, 2, r11, r12, r13
    term rdi, 2, 1, r11, r12, r13
    term rdi, 3, 0, r11, r12, r13
    term rdi, 1, 3, r12, r13, r14
    term rdi, 2, 2, r12, r13, r14
    term rdi, 3, 1, r12, r13, r14
    term rdi, 2, 3, r13, r14, r15
    term rdi, 3, 2, r13, r14, r15
    term rdi, 3, 3, r14, r15
    scale_one_chain 38
core25519_end core25519_x86_mul

core25519_routine core25519_x86_square
    first_column rsi
    term rsi, 0, 1, r9, r10
    accumulate r9, r10, r11
    term rsi, 0, 2, r10, r11
    accumulate r10, r11, r12
    term rsi, 1, 1, r10, r11, r12
    twice 0, 3, r11, r12, r13
    twice 1, 2, r11, r12, r13
    twice 1, 3, r12, r13, r14
    term rsi, 2, 2, r12, r13, r14
    twice 2, 3, r13, r14, r15
    term rsi, 3, 3, r14, r15
    scale_one_chain 38
core25519_end core25519_x86_square

// ---- Two carry chains, with MULX, ADCX and ADOX ----

// The low halves of products ride on the carry flag, and the high halves on the overflow flag.
.macro chains factor, low, high
    mulx rcx, rax, \factor
    adcx \low, rax
    adox \high, rcx
.endm

// t0..t4 = t0..t3 + a0..a3 * rdx
.macro row a0, a1, a2, a3, t0, t1, t2, t3, t4
    xor \t4, \t4
    chains \a0, \t0, \t1
    chains \a1, \t1, \t2
    chains \a2, \t2, \t3
    chains \a3, \t3, \t4
    adc \t4, 0
.endm

.macro row_at a, words:vararg
    row [\a], [\a+8], [\a+16], [\a+24], \words
.endm

.macro reduce spare
    mov edx, 38
    row r12, r13, r14, r15, r8, r9, r10, r11, \spare
    fold \spare
.endm

.macro multiply a, b, spare
    mov rdx, [\b]
    mulx r9, r8, [\a]
    mulx r10, rax, [\a + 8]
    add r9, rax
    mulx r11, rax, [\a + 16]
    adc r10, rax
    mulx r12, rax, [\a + 24]
    adc r11, rax
    adc r12, 0
    mov rdx, [\b + 8]
    row_at \a, r9, r10, r11, r12, r13
    mov rdx, [\b + 16]
    row_at \a, r10, r11, r12, r13, r14
    mov rdx, [\b + 24]
    row_at \a, r11, r12, r13, r14, r15
    reduce \spare
.endm

// One chain doubles the word, and the other adds half of a word's square to it.
.macro double_and_add word, half
    adcx \word, \word
    adox \word, \half
.endm

// r8..r15 = a * a, but for a carry into r15 in each flag. It leaves zero in rax.
// r9..r14 first get the six products of different words. A word is squared while it is in rdx.
.macro open_square a, spare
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

.macro square a, spare
    open_square \a, \spare
    adox r15, rax
    adc r15, 0
    reduce \spare
.endm

core25519_routine core25519_adx_mul
    multiply rsi, rdi, rdi
core25519_end core25519_adx_mul

core25519_routine core25519_adx_square
    square rsi, rdi
core25519_end core25519_adx_square
