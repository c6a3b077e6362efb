// This file implements one step of the Montgomery ladder, the inner loop of x25519, in 64-bit words. It has
// one version for CPUs with ADX, and one for any x86-64 CPU.
//
// The step is one routine because calls and the compiler's register spills would cost an eighth of its time.
// The operations are in the fastest order that a search on a Skylake CPU found, which keeps each operation
// apart from the multiplication that it waits for.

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
// and so finishes sooner than `adx_field_square`. In exchange, the result is only below 2^255 + 2^200. That
// exceeds the usual bound of 2^255 + 2^62, but is small enough for the result to be subtracted.
.macro adx_square_loosely_reduced at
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

.macro x86_square_loosely_reduced at
    x86_field_square rdi+\at
    store_words \at
.endm

// Each of these two macros adds a24 * E to r8..r11.
.macro x86_add_a24_times_e
    for_each_word mov, mov, rdi+.Lslot_E, r12, r13, r14, r15
    mul_add_and_reduce 121665
.endm

.macro adx_add_a24_times_e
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
.endm

.macro store_product kind, out, a, b
    \kind\()_field_mul rdi+\a, rdi+\b, rsi
    store_words \out
.endm

.macro store_square kind, at
    \kind\()_field_square rdi+\at, rsi
    store_words \at
.endm

// This routine doubles one of the ladder's two points and adds the two together, by the formulas of RFC 7748,
// section 5. In that RFC's names, the routine computes CB, BB, AA, E = AA - BB, DA, AA + a24 * E, the new x2,
// CB + DA and CB - DA, the new z2, (CB - DA)^2, the new x3 and the new z3, in that order. A slot of the frame
// is reused as soon as its old value is no longer needed.
.irp kind, x86, adx
core25519_begin_routine core25519_\kind\()_ladder_step
    mov rsi, [rdi + .Lswap]
    test esi, esi
    select_if_swapped .Lslot_AA, .Lslot_A, .Lslot_C
    select_if_swapped .Lslot_BB, .Lslot_B, .Lslot_D
    store_product \kind, .Lslot_C, .Lslot_C, .Lslot_B
    \kind\()_square_loosely_reduced .Lslot_BB
    store_square \kind, .Lslot_AA
    add_or_sub_wrapping sub, sbb, rdi+.Lslot_BB
    store_words .Lslot_E
    store_product \kind, .Lslot_D, .Lslot_D, .Lslot_A
    for_each_word mov, mov, rdi+.Lslot_AA
    \kind\()_add_a24_times_e
    store_words .Lslot_A
    store_product \kind, .Lslot_AA, .Lslot_AA, .Lslot_BB
    store_sum_and_diff .Lslot_C, .Lslot_D, .Lslot_C, .Lslot_D
    store_product \kind, .Lslot_E, .Lslot_E, .Lslot_A
    \kind\()_square_loosely_reduced .Lslot_D
    store_sum_and_diff .Lslot_AA, .Lslot_E, .Lslot_A, .Lslot_B
    store_square \kind, .Lslot_C
    store_product \kind, .Lslot_D, .Lslot_X1, .Lslot_D
    store_sum_and_diff .Lslot_C, .Lslot_D, .Lslot_C, .Lslot_D
core25519_end_routine core25519_\kind\()_ladder_step
.endr
