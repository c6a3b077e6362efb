// Arithmetic modulo p = 2^255 - 19 on Arm64, with the contracts of `Arithmetic` in element.rs.
//
// In:  a in x0 to x3, b in x4 to x7.
// Out: x0 to x3.
// A product of eight words is built in x8 to x15. No routine touches memory.

// x0..x3 = w0..w3 + 2^256 * top, by 2^255 = 19. The result is tight.
.macro fold w0, w1, w2, w3, top
    extr \top, \top, \w3, #63
    and \w3, \w3, #0x7fffffffffffffff
    mov x16, #19
    mul \top, \top, x16
    adds x0, \w0, \top
    adcs x1, \w1, xzr
    adcs x2, \w2, xzr
    adc x3, \w3, xzr
.endm

// A carry out of the fourth word is worth 38. Adding that can carry once more, but then it leaves
// less than 38 in the first word, and the next 38 fits there. Borrows mirror this.
.macro add_or_sub name, first, next, wrapped
core25519_routine \name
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
core25519_end \name
.endm

add_or_sub core25519_arm_add, adds, adcs, cs
add_or_sub core25519_arm_sub, subs, sbcs, cc

// word += one half (mul or umulh) of a * b, by adds, adcs or adc.
.macro term add, word, half, a, b
    \half x17, \a, \b
    \add \word, \word, x17
.endm

// t0..t4 = t0..t3 + a0..a3 * factor
.macro row factor, a0, a1, a2, a3, t0, t1, t2, t3, t4
    term adds, \t0, mul, \a0, \factor
    term adcs, \t1, mul, \a1, \factor
    term adcs, \t2, mul, \a2, \factor
    term adcs, \t3, mul, \a3, \factor
    adc \t4, xzr, xzr
    term adds, \t1, umulh, \a0, \factor
    term adcs, \t2, umulh, \a1, \factor
    term adcs, \t3, umulh, \a2, \factor
    term adc, \t4, umulh, \a3, \factor
.endm

.macro reduce
    mov x16, #38
    row x16, x12, x13, x14, x15, x8, x9, x10, x11, x4
    fold x8, x9, x10, x11, x4
.endm

core25519_routine core25519_arm_times_a24_plus
    mov x16, #(121665 & 0xffff)
    movk x16, #(121665 >> 16), lsl #16
    row x16, x0, x1, x2, x3, x4, x5, x6, x7, x8
    fold x4, x5, x6, x7, x8
core25519_end core25519_arm_times_a24_plus

core25519_routine core25519_arm_schoolbook_mul
    mul x8, x0, x4
    mul x9, x1, x4
    mul x10, x2, x4
    mul x11, x3, x4
    umulh x12, x3, x4
    term adds, x9, umulh, x0, x4
    term adcs, x10, umulh, x1, x4
    term adcs, x11, umulh, x2, x4
    adc x12, x12, xzr
    row x5, x0, x1, x2, x3, x9, x10, x11, x12, x13
    row x6, x0, x1, x2, x3, x10, x11, x12, x13, x14
    row x7, x0, x1, x2, x3, x11, x12, x13, x14, x15
    reduce
core25519_end core25519_arm_schoolbook_mul

// Ten products, which is fewer than Karatsuba's twelve: both back ends square with it.
core25519_routine core25519_arm_square
    // x9..x14 = the six products of different words.
    mul x9, x0, x1
    umulh x10, x0, x1
    umulh x11, x0, x2
    umulh x12, x0, x3
    umulh x13, x1, x3
    umulh x14, x2, x3
    term adds, x10, mul, x0, x2
    term adcs, x11, mul, x0, x3
    term adcs, x12, mul, x1, x3
    term adcs, x13, mul, x2, x3
    adc x14, x14, xzr
    term adds, x11, mul, x1, x2
    term adcs, x12, umulh, x1, x2
    adcs x13, x13, xzr
    adc x14, x14, xzr

    adds x9, x9, x9
    .irp word, x10, x11, x12, x13, x14
    adcs \word, \word, \word
    .endr
    adc x15, xzr, xzr

    mul x8, x0, x0
    term adds, x9, umulh, x0, x0
    term adcs, x10, mul, x1, x1
    term adcs, x11, umulh, x1, x1
    term adcs, x12, mul, x2, x2
    term adcs, x13, umulh, x2, x2
    term adcs, x14, mul, x3, x3
    term adc, x15, umulh, x3, x3
    reduce
core25519_end core25519_arm_square

// t0..t3 = a0..a1 * b0..b1
.macro two_by_two t0, t1, t2, t3, a0, a1, b0, b1
    mul \t0, \a0, \b0
    umulh \t1, \a0, \b0
    mul \t2, \a1, \b1
    umulh \t3, \a1, \b1
    term adds, \t1, mul, \a0, \b1
    term adcs, \t2, umulh, \a0, \b1
    adc \t3, \t3, xzr
    term adds, \t1, mul, \a1, \b0
    term adcs, \t2, umulh, \a1, \b0
    adc \t3, \t3, xzr
.endm

// a0..a1 = |a0..a1 - b0..b1|. `sign` is all ones if the difference was negative.
.macro distance a0, a1, b0, b1, sign
    subs \a0, \a0, \b0
    sbcs \a1, \a1, \b1
    csetm \sign, cc
    cinv \a0, \a0, cc
    cinv \a1, \a1, cc
    subs \a0, \a0, \sign
    sbc \a1, \a1, \sign
.endm

// With a = a0 + 2^128 a1 and b likewise, the middle of the product is
// a0 b0 + a1 b1 + (a0 - a1)(b1 - b0). That is twelve products of words, and not sixteen.
core25519_routine core25519_arm_karatsuba_mul
    two_by_two x8, x9, x10, x11, x0, x1, x4, x5
    two_by_two x12, x13, x14, x15, x2, x3, x6, x7
    distance x0, x1, x2, x3, x2
    distance x6, x7, x4, x5, x4
    cmn x4, #1
    cinv x16, x2, cs
    two_by_two x2, x3, x4, x5, x0, x1, x6, x7

    // The product of the differences, in five words of two's complement, but for a 1 in the carry flag.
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
    reduce
core25519_end core25519_arm_karatsuba_mul
