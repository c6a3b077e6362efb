// This file implements one step of the Montgomery ladder, the inner loop of x25519, for x86-64 CPUs with ADX.
// It uses the macros of x86_64.s.
//
// The step is one routine because calls and the compiler's register spills would cost an eighth of its time.
// The operations are in the fastest order that a search on a Skylake CPU found, which keeps each operation
// apart from the multiplication that it waits for.
//
// On entry, rdi points to the middle of a `LadderFrame` of eight 32-byte slots, so that every offset fits in
// one byte. A non-zero esi swaps the roles of the ladder's two points. In the names of RFC 7748, the slots A
// and B hold x2 + z2 and x2 - z2 before and after the step, and the slots C and D hold x3 + z3 and x3 - z3.

.set .Lslot_A, -128
.set .Lslot_B, -96
.set .Lslot_C, -64
.set .Lslot_D, -32
.set .Lslot_X1, 0
.set .Lslot_AA, 32
.set .Lslot_BB, 64
.set .Lslot_E, 96

.macro store_words at, w0=r8, w1=r9, w2=r10, w3=r11
    mov [rdi + \at], \w0
    mov [rdi + \at + 8], \w1
    mov [rdi + \at + 16], \w2
    mov [rdi + \at + 24], \w3
.endm

.macro select_if_swapped out, clear, set
    for_each_word mov, mov, rdi+\clear
    for_each_word cmovne, cmovne, rdi+\set
    store_words \out
.endm

.macro store_sum_and_diff a, b, sum, difference
    for_each_word mov, mov, rdi+\a
    add_tight_operands rdi+\b
    store_words \sum, r12, r13, r14, r15
    add_or_sub_wrapping sub, sbb, rdi+\b
    store_words \difference
.endm

// Squares a field element in place. The macro reduces the top word before the last carries have reached it,
// and so finishes sooner than `field_square`. In exchange, the result is only below 2^255 + 2^200. That
// exceeds the usual bound of 2^255 + 2^62, but is small enough for the result to be subtracted.
.macro square_loosely_reduced at
    square_before_last_carries rdi+\at, rsi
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
    mul_add_two_chains r12, r8, r9
    mul_add_two_chains r13, r9, r10
    mul_add_two_chains r14, r10, r11
    adcx r11, rsi
    store_words \at
.endm

.macro store_product out, a, b
    field_mul rdi+\a, rdi+\b, rsi
    store_words \out
.endm

// This routine doubles one of the ladder's two points and adds the two together, by the formulas of RFC 7748,
// section 5. In that RFC's names, the routine computes CB, BB, AA, E = AA - BB, DA, AA + a24 * E, the new x2,
// CB + DA and CB - DA, the new z2, (CB - DA)^2, the new x3 and the new z3, in that order. A slot of the frame
// is reused as soon as its old value is no longer needed.
core25519_begin_routine core25519_adx_ladder_step
    test esi, esi
    select_if_swapped .Lslot_AA, .Lslot_A, .Lslot_C
    select_if_swapped .Lslot_BB, .Lslot_B, .Lslot_D
    store_product .Lslot_C, .Lslot_C, .Lslot_B
    square_loosely_reduced .Lslot_BB

    field_square rdi+.Lslot_AA, rsi
    store_words .Lslot_AA
    add_or_sub_wrapping sub, sbb, rdi+.Lslot_BB
    store_words .Lslot_E

    store_product .Lslot_D, .Lslot_D, .Lslot_A

    for_each_word mov, mov, rdi+.Lslot_AA
    mov edx, 121665
    xor eax, eax
    mul_add_two_chains [rdi+.Lslot_E], r8, r9
    mul_add_two_chains [rdi+.Lslot_E+8], r9, r10
    // The value AA to which this product is added is below 2^255 + 2^62, so this addition into the top word
    // leaves the overflow flag clear.
    mul_add_two_chains [rdi+.Lslot_E+16], r10, r11
    mulx rsi, rax, [rdi+.Lslot_E+24]
    adcx r11, rax
    adc rsi, 0
    reduce_top_word rsi
    store_words .Lslot_A

    store_product .Lslot_AA, .Lslot_AA, .Lslot_BB
    store_sum_and_diff .Lslot_C, .Lslot_D, .Lslot_C, .Lslot_D
    store_product .Lslot_E, .Lslot_E, .Lslot_A
    square_loosely_reduced .Lslot_D
    store_sum_and_diff .Lslot_AA, .Lslot_E, .Lslot_A, .Lslot_B

    field_square rdi+.Lslot_C, rsi
    store_words .Lslot_C

    store_product .Lslot_D, .Lslot_X1, .Lslot_D
    store_sum_and_diff .Lslot_C, .Lslot_D, .Lslot_C, .Lslot_D
core25519_end_routine core25519_adx_ladder_step
