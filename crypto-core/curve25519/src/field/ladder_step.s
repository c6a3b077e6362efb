// One step of the Montgomery ladder with two carry chains, on the macros of x86_64.s.
//
// Calls and the compiler's spills would cost an eighth of it. The order of the operations is the fastest
// that a search on Skylake found: it keeps each one apart from the product that it waits for.
//
// rdi points to the middle of eight values, so that each offset fits a byte. esi is not zero to swap.
// A and B are x2 + z2 and x2 - z2, before the step and after it. C and D are the same of x3 and z3.

.set .LA, -128
.set .LB, -96
.set .LC, -64
.set .LD, -32
.set .LX1, 0
.set .LAA, 32
.set .LBB, 64
.set .LE, 96

.macro store at, w0=r8, w1=r9, w2=r10, w3=r11
    mov [rdi + \at], \w0
    mov [rdi + \at + 8], \w1
    mov [rdi + \at + 16], \w2
    mov [rdi + \at + 24], \w3
.endm

.macro choose out, clear, set
    each_word mov, mov, rdi+\clear
    each_word cmovne, cmovne, rdi+\set
    store \out
.endm

.macro butterfly a, b, sum, difference
    each_word mov, mov, rdi+\a
    tight_sum rdi+\b
    store \sum, r12, r13, r14, r15
    wrapping sub, sbb, rdi+\b
    store \difference
.endm

// In place. It folds the top word before the last carries reach it, and so ends sooner. In exchange the
// result is only below 2^255 + 2^200: not tight, but small enough to be subtracted.
.macro early_square at
    open_square rdi+\at, rsi
    adox rax, rax
    adc rax, 0
    imul rsi, rax, 38
    mov edx, 38
    mulx r15, rax, r15
    add r11, rax
    adc r15, 0
    btr r11, 63
    adc r15, r15
    imul r15, r15, 19
    xor eax, eax
    adox r8, r15
    chains r12, r8, r9
    chains r13, r9, r10
    chains r14, r10, r11
    adcx r11, rsi
    store \at
.endm

.macro product out, a, b
    multiply rdi+\a, rdi+\b, rsi
    store \out
.endm

core25519_routine core25519_adx_ladder_step
    test esi, esi
    choose .LAA, .LA, .LC
    choose .LBB, .LB, .LD
    product .LC, .LC, .LB                   // CB
    early_square .LBB

    square rdi+.LAA, rsi
    store .LAA
    wrapping sub, sbb, rdi+.LBB
    store .LE

    product .LD, .LD, .LA                   // DA

    each_word mov, mov, rdi+.LAA
    mov edx, 121665
    xor eax, eax
    chains [rdi+.LE], r8, r9
    chains [rdi+.LE+8], r9, r10
    chains [rdi+.LE+16], r10, r11           // AA is tight, so this leaves no overflow.
    mulx rsi, rax, [rdi+.LE+24]
    adcx r11, rax
    adc rsi, 0
    fold rsi
    store .LA                               // AA + a24 E

    product .LAA, .LAA, .LBB                // x2
    butterfly .LC, .LD, .LC, .LD            // CB + DA, CB - DA
    product .LE, .LE, .LA                   // z2
    early_square .LD
    butterfly .LAA, .LE, .LA, .LB

    square rdi+.LC, rsi
    store .LC                               // x3

    product .LD, .LX1, .LD                  // z3
    butterfly .LC, .LD, .LC, .LD
core25519_end core25519_adx_ladder_step
