// This file implements arithmetic modulo the prime p = 2^255 - 19 on Arm64. The routines keep the contracts
// of `FieldArithmetic` in element.rs.
//
// The operand a arrives in x0..x3 and the operand b in x4..x7, as 64-bit words with the least significant
// first. The result is returned in x0..x3. A 512-bit product is built in x8..x15. No routine touches memory.

// Reduces the five-word number w0..w3 + 2^256 * top into x0..x3. The bits from bit 255 upwards are multiplied
// by 19 and added back, since 2^255 is 19 modulo the field's prime. The result is below 2^255 + 2^62.
.macro reduce_top_word w0, w1, w2, w3, top
    extr \top, \top, \w3, #63
    and \w3, \w3, #0x7fffffffffffffff
    mov x16, #19
    mul \top, \top, x16
    adds x0, \w0, \top
    adcs x1, \w1, xzr
    adcs x2, \w2, xzr
    adc x3, \w3, xzr
.endm

// Defines the routine for field addition or subtraction. A carry out of the fourth word stands for 2^256,
// which is 38 modulo the field's prime, so 38 is added back. That addition can carry once more, but it then
// leaves less than 38 in the lowest word, so the next 38 fits there. Borrows work in the same way.
.macro define_add_or_sub name, first, next, wrapped
core25519_begin_routine \name
    mov x16, #38
    \first x0, x0, x4
    \next x1, x1, x5
    \next x2, x2, x6
    \next x3, x3, x7
    csel x17, x16, xzr, \wrapped
    \first x0, x0, x17
    \next x1, x1, xzr
    \next x2, x2, xzr
    \next x3, x3, xzr
    csel x17, x16, xzr, \wrapped
    \first x0, x0, x17
core25519_end_routine \name
.endm

define_add_or_sub core25519_arm_add, adds, adcs, cs
define_add_or_sub core25519_arm_sub, subs, sbcs, cc

// Adds one half of the 128-bit product a * b to `word`. `half` is mul for the low half or umulh for the high
// half, and `add` is the addition to use: adds, adcs or adc.
.macro add_half_product add, word, half, a, b
    \half x17, \a, \b
    \add \word, \word, x17
.endm

// Multiplies the four-word number a0..a3 by the word `factor`, adds the four-word number t0..t3, and leaves
// the five-word result in t0..t4.
.macro mul_add_row factor, a0, a1, a2, a3, t0, t1, t2, t3, t4
    add_half_product adds, \t0, mul, \a0, \factor
    add_half_product adcs, \t1, mul, \a1, \factor
    add_half_product adcs, \t2, mul, \a2, \factor
    add_half_product adcs, \t3, mul, \a3, \factor
    adc \t4, xzr, xzr
    add_half_product adds, \t1, umulh, \a0, \factor
    add_half_product adcs, \t2, umulh, \a1, \factor
    add_half_product adcs, \t3, umulh, \a2, \factor
    add_half_product adc, \t4, umulh, \a3, \factor
.endm

// Reduces the 512-bit product in x8..x15 modulo the field's prime, into x0..x3.
.macro reduce_product
    mov x16, #38
    mul_add_row x16, x12, x13, x14, x15, x8, x9, x10, x11, x4
    reduce_top_word x8, x9, x10, x11, x4
.endm

core25519_begin_routine core25519_arm_mul_a24_add
    mov x16, #(121665 & 0xffff)
    movk x16, #(121665 >> 16), lsl #16
    mul_add_row x16, x0, x1, x2, x3, x4, x5, x6, x7, x8
    reduce_top_word x4, x5, x6, x7, x8
core25519_end_routine core25519_arm_mul_a24_add

core25519_begin_routine core25519_arm_schoolbook_mul
    mul x8, x0, x4
    mul x9, x1, x4
    mul x10, x2, x4
    mul x11, x3, x4
    umulh x12, x3, x4
    add_half_product adds, x9, umulh, x0, x4
    add_half_product adcs, x10, umulh, x1, x4
    add_half_product adcs, x11, umulh, x2, x4
    adc x12, x12, xzr
    mul_add_row x5, x0, x1, x2, x3, x9, x10, x11, x12, x13
    mul_add_row x6, x0, x1, x2, x3, x10, x11, x12, x13, x14
    mul_add_row x7, x0, x1, x2, x3, x11, x12, x13, x14, x15
    reduce_product
core25519_end_routine core25519_arm_schoolbook_mul

// This squaring needs ten 64-bit multiplications, which is fewer than the twelve of Karatsuba's method, so
// both Arm64 back ends use it.
core25519_begin_routine core25519_arm_square
    // The registers x9..x14 first get the sum of the six products of two different words of the operand.
    mul x9, x0, x1
    umulh x10, x0, x1
    umulh x11, x0, x2
    umulh x12, x0, x3
    umulh x13, x1, x3
    umulh x14, x2, x3
    add_half_product adds, x10, mul, x0, x2
    add_half_product adcs, x11, mul, x0, x3
    add_half_product adcs, x12, mul, x1, x3
    add_half_product adcs, x13, mul, x2, x3
    adc x14, x14, xzr
    add_half_product adds, x11, mul, x1, x2
    add_half_product adcs, x12, umulh, x1, x2
    adcs x13, x13, xzr
    adc x14, x14, xzr

    adds x9, x9, x9
    .irp word, x10, x11, x12, x13, x14
    adcs \word, \word, \word
    .endr
    adc x15, xzr, xzr

    mul x8, x0, x0
    add_half_product adds, x9, umulh, x0, x0
    add_half_product adcs, x10, mul, x1, x1
    add_half_product adcs, x11, umulh, x1, x1
    add_half_product adcs, x12, mul, x2, x2
    add_half_product adcs, x13, umulh, x2, x2
    add_half_product adcs, x14, mul, x3, x3
    add_half_product adc, x15, umulh, x3, x3
    reduce_product
core25519_end_routine core25519_arm_square

// Multiplies the two-word numbers a0..a1 and b0..b1, and leaves the four-word product in t0..t3.
.macro mul_128_by_128 t0, t1, t2, t3, a0, a1, b0, b1
    mul \t0, \a0, \b0
    umulh \t1, \a0, \b0
    mul \t2, \a1, \b1
    umulh \t3, \a1, \b1
    add_half_product adds, \t1, mul, \a0, \b1
    add_half_product adcs, \t2, umulh, \a0, \b1
    adc \t3, \t3, xzr
    add_half_product adds, \t1, mul, \a1, \b0
    add_half_product adcs, \t2, umulh, \a1, \b0
    adc \t3, \t3, xzr
.endm

// Replaces the two-word number a0..a1 by its absolute difference from b0..b1. The register `sign` becomes all
// ones if a was less than b, and zero otherwise.
.macro abs_difference a0, a1, b0, b1, sign
    subs \a0, \a0, \b0
    sbcs \a1, \a1, \b1
    csetm \sign, cc
    cinv \a0, \a0, cc
    cinv \a1, \a1, cc
    subs \a0, \a0, \sign
    sbc \a1, \a1, \sign
.endm

// Karatsuba's method splits each operand into 128-bit halves, a = a0 + 2^128 a1 and likewise b. The middle
// part of the product is then a0 b0 + a1 b1 + (a0 - a1)(b1 - b0), which reuses the two outer parts. That
// makes twelve 64-bit multiplications in place of sixteen.
core25519_begin_routine core25519_arm_karatsuba_mul
    mul_128_by_128 x8, x9, x10, x11, x0, x1, x4, x5
    mul_128_by_128 x12, x13, x14, x15, x2, x3, x6, x7
    abs_difference x0, x1, x2, x3, x2
    abs_difference x6, x7, x4, x5, x4
    cmn x4, #1
    cinv x16, x2, cs
    mul_128_by_128 x2, x3, x4, x5, x0, x1, x6, x7

    // The product of the two absolute differences now gets its sign, as a five-word two's complement number.
    // Negating inverts the bits, and leaves the 1 that must still be added in the carry flag.
    cmn x16, #1
    .irp word, x2, x3, x4, x5
    cinv \word, \word, cs
    .endr
    adcs x2, x2, x8
    adcs x3, x3, x9
    adcs x4, x4, x10
    adcs x5, x5, x11
    adc x6, xzr, xzr
    adds x2, x2, x12
    adcs x3, x3, x13
    adcs x4, x4, x14
    adcs x5, x5, x15
    adc x6, x6, x16

    adds x10, x10, x2
    adcs x11, x11, x3
    adcs x12, x12, x4
    adcs x13, x13, x5
    adcs x14, x14, x6
    adc x15, x15, xzr
    reduce_product
core25519_end_routine core25519_arm_karatsuba_mul
