// Arithmetic modulo p = 2^255 - 19 on x86-64. Operands and results are any values of four words.
//
// In:  a at [rsi], b at [rdi]. For add and sub, a is in r8 to r11.
// Out: r8 to r11.
// A product of eight words is built in r8 to r15. No routine uses the stack or writes to memory.

// r8..r11 += 2^256 * top, by 2^255 = 19. The sum stays far below 2^256.
.macro fold top
    btr r11, 63
    adc \top, \top
    imul \top, \top, 19
    add r8, \top
    adc r9, 0
    adc r10, 0
    adc r11, 0
.endm

// A carry out of the fourth word is worth 38. Adding that can carry once more, but then it leaves
// less than 38 in the first word, and the next 38 fits there. Borrows mirror this.
.macro add_or_sub name, first, next
core25519_routine \name
    xor eax, eax
    xor edx, edx
    mov ecx, 38
    \first r8, [rdi]
    \next r9, [rdi + 8]
    \next r10, [rdi + 16]
    \next r11, [rdi + 24]
    cmovb eax, ecx
    \first r8, rax
    \next r9, rdx
    \next r10, rdx
    \next r11, rdx
    cmovb edx, ecx
    \first r8, rdx
core25519_end \name
.endm

add_or_sub core25519_x86_add, add, adc
add_or_sub core25519_x86_sub, sub, sbb

// ---- One carry chain, with MUL: any x86-64 ----

// word += rdx:rax + carry, and carry = what is above the word.
.macro absorb word, carry
    add \word, rax
    adc rdx, 0
    add \word, \carry
    adc rdx, 0
    mov \carry, rdx
.endm

.macro times_a24 i, word, next
    mov eax, 121665
    mul qword ptr [rsi + 8 * \i]
    add \word, rax
    adc rdx, 0
    mov \next, rdx
.endm

core25519_routine core25519_x86_times_a24
    mov eax, 121665
    mul qword ptr [rsi]
    mov r8, rax
    mov r9, rdx
    times_a24 1, r9, r10
    times_a24 2, r10, r11
    times_a24 3, r11, rcx
    fold rcx
core25519_end core25519_x86_times_a24

// high:middle:low += rdx:rax. A sum that cannot reach `high` leaves it out.
.macro accumulate low, middle, high
    add \low, rax
    adc \middle, rdx
    .ifnb \high
    adc \high, 0
    .endif
.endm

.macro product b, i, j
    mov rax, [rsi + 8 * \i]
    mul qword ptr [\b + 8 * \j]
.endm

.macro term b, i, j, low, middle, high
    product \b, \i, \j
    accumulate \low, \middle, \high
.endm

.macro first_column b
    product \b, 0, 0
    mov r8, rax
    mov r9, rdx
    .irp word, r10d, r11d, r12d, r13d, r14d, r15d
    xor \word, \word
    .endr
.endm

.macro times_38 word
    mov eax, 38
    mul \word
.endm

.macro reduce_one_chain
    times_38 r12
    add r8, rax
    adc rdx, 0
    mov rcx, rdx
    times_38 r13
    absorb r9, rcx
    times_38 r14
    absorb r10, rcx
    times_38 r15
    absorb r11, rcx
    fold rcx
.endm

core25519_routine core25519_x86_mul
    first_column rdi
    term rdi, 0, 1, r9, r10
    term rdi, 1, 0, r9, r10, r11
    term rdi, 0, 2, r10, r11, r12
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
    reduce_one_chain
core25519_end core25519_x86_mul

.macro twice i, j, low, middle, high
    term rsi, \i, \j, \low, \middle, \high
    accumulate \low, \middle, \high
.endm

core25519_routine core25519_x86_square
    first_column rsi
    term rsi, 0, 1, r9, r10
    accumulate r9, r10, r11
    twice 0, 2, r10, r11, r12
    term rsi, 1, 1, r10, r11, r12
    twice 0, 3, r11, r12, r13
    twice 1, 2, r11, r12, r13
    twice 1, 3, r12, r13, r14
    term rsi, 2, 2, r12, r13, r14
    twice 2, 3, r13, r14, r15
    term rsi, 3, 3, r14, r15
    reduce_one_chain
core25519_end core25519_x86_square

// ---- Two carry chains, with MULX, ADCX and ADOX ----

// The low halves of products ride on the carry flag, and the high halves on the overflow flag.
.macro chains factor, low, high
    mulx rcx, rax, \factor
    adcx \low, rax
    adox \high, rcx
.endm

// t0..t4 = t0..t3 + a * b[i]
.macro row i, t0, t1, t2, t3, t4
    mov rdx, [rdi + 8 * \i]
    xor \t4, \t4
    chains [rsi], \t0, \t1
    chains [rsi+8], \t1, \t2
    chains [rsi+16], \t2, \t3
    chains [rsi+24], \t3, \t4
    adc \t4, 0
.endm

.macro reduce_two_chains
    mov edx, 38
    xor edi, edi
    chains r12, r8, r9
    chains r13, r9, r10
    chains r14, r10, r11
    chains r15, r11, rdi
    adc rdi, 0
    fold rdi
.endm

core25519_routine core25519_adx_mul
    mov rdx, [rdi]
    mulx r9, r8, [rsi]
    mulx r10, rax, [rsi + 8]
    add r9, rax
    mulx r11, rax, [rsi + 16]
    adc r10, rax
    mulx r12, rax, [rsi + 24]
    adc r11, rax
    adc r12, 0
    row 1, r9, r10, r11, r12, r13
    row 2, r10, r11, r12, r13, r14
    row 3, r11, r12, r13, r14, r15
    reduce_two_chains
core25519_end core25519_adx_mul

// One chain doubles the word, and the other adds half of a square to it.
.macro double_and_add word, half
    adcx \word, \word
    adox \word, \half
.endm

.macro diagonal i, low, high
    mov rdx, [rsi + 8 * \i]
    mulx \high, \low, rdx
.endm

core25519_routine core25519_adx_square
    // r9..r14 = the six products of different words.
    mov rdx, [rsi]
    mulx r10, r9, [rsi + 8]
    mulx r11, rax, [rsi + 16]
    mulx r12, rcx, [rsi + 24]
    add r10, rax
    adc r11, rcx
    mov rdx, [rsi + 24]
    mulx r13, rax, [rsi + 8]
    adc r12, rax
    mulx r14, rax, [rsi + 16]
    adc r13, rax
    adc r14, 0
    mov rdx, [rsi + 8]
    mulx rcx, rax, [rsi + 16]
    add r11, rax
    adc r12, rcx
    adc r13, 0
    adc r14, 0

    xor edi, edi
    diagonal 0, r8, rcx
    double_and_add r9, rcx
    diagonal 1, rax, rcx
    double_and_add r10, rax
    double_and_add r11, rcx
    diagonal 2, rax, rcx
    double_and_add r12, rax
    double_and_add r13, rcx
    diagonal 3, rax, r15
    double_and_add r14, rax
    adcx r15, rdi
    adox r15, rdi
    reduce_two_chains
core25519_end core25519_adx_square
