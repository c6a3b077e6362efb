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

.macro store_butterfly b, sum, difference
    tight_sum rdi+\b
    store \sum, r12, r13, r14, r15
    wrapping sub, sbb, rdi+\b
    store \difference
.endm

core25519_routine core25519_adx_ladder_step
    test esi, esi
    choose .LBB, .LB, .LD
    choose .LAA, .LA, .LC

    square rdi+.LBB, rsi
    store .LBB

    square rdi+.LAA, rsi
    store .LAA
    wrapping sub, sbb, rdi+.LBB
    store .LE

    multiply rdi+.LD, rdi+.LA, rsi
    store .LD                               // DA

    each_word mov, mov, rdi+.LAA
    mov edx, 121665
    row_at rdi+.LE, r8, r9, r10, r11, rsi
    fold rsi
    store .LA                               // AA + a24 E

    multiply rdi+.LC, rdi+.LB, rsi
    store_butterfly .LD, .LC, .LB           // CB + DA, CB - DA

    multiply rdi+.LE, rdi+.LA, rsi
    store .LE                               // z2

    square rdi+.LB, rsi
    store .LB

    multiply rdi+.LAA, rdi+.LBB, rsi
    store .LAA                              // x2

    multiply rdi+.LX1, rdi+.LB, rsi
    store .LB                               // z3

    square rdi+.LC, rsi                     // x3
    store_butterfly .LB, .LC, .LD

    each_word mov, mov, rdi+.LAA
    store_butterfly .LE, .LA, .LB
core25519_end core25519_adx_ladder_step
