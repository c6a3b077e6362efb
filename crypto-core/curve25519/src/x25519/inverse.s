// This file implements the inversion modulo the prime p, by the method that field/inverse.rs
// describes. Ten rounds each run three batches of 20 divsteps on the lowest limbs of f and g, and then apply
// the product of the three transition matrices to (f, g) and to (d, e).
//
// f and g have five 60-bit limbs, and d and e five 51-bit limbs. Between the routines, r15 holds
// zeta = -(delta + 1/2), r12 and r13 hold the low 60 bits of f and g times 2^(20 * batches so far), and
// r8..r11 hold the rows of the last batch's matrix.

.macro store_constants at, words:vararg
    .set .Loffset, \at
    .irp word, \words
    mov rax, \word
    mov [rdi + .Loffset], rax
    .set .Loffset, .Loffset + 8
    .endr
.endm

// Starts from f = p, g = the slot D modulo p, d = 0 and e = 2^-600.
core25519_begin_routine core25519_x86_inverse_start
    for_each_word mov, mov, rdi+.Lslot_D
    xor edx, edx
    reduce_top_word rdx
    reduce_fully
    mov rax, r8
    and rax, [rip + .Llow_60_bits]
    mov [rdi + .Lg], rax
    extract_limb r8, 60, r9, 56
    mov [rdi + .Lg + 8], rax
    extract_limb r9, 56, r10, 52
    mov [rdi + .Lg + 16], rax
    extract_limb r10, 52, r11, 48
    mov [rdi + .Lg + 24], rax
    shr r11, 48
    mov [rdi + .Lg + 32], r11
    store_constants .Lf, 0xfffffffffffffed, 0xfffffffffffffff, 0xfffffffffffffff, 0xfffffffffffffff, 0x7fff
    store_constants .Ld, 0, 0, 0, 0, 0
    store_constants .Le, 0x3e6788dd407e, 0x479f8e8992cad, 0x5ac5242a8c6, 0x6e0c2ad8d9127, 0x4469d9422c905
    mov r15, -1
core25519_end_routine core25519_x86_inverse_start

core25519_begin_routine core25519_x86_round_start
    mov r12, [rdi + .Lf]
    mov r13, [rdi + .Lg]
    store_constants .Lmatrix, 1, 0, 0, 1
core25519_end_routine core25519_x86_round_start

// Puts 20 bits of `source`, as a signed number, into the low end of `word`, and a 1 at bit `one`.
.macro pack word, source, batch, one
    mov \word, \source
    shl \word, 44 - 20 * \batch
    sar \word, 44
    mov rdx, 1 << \one
    add \word, rdx
.endm

// Takes a row of the matrix out of `word`, whose lowest 20 bits hold a signed number.
.macro unpack word, first, second
    mov \first, \word
    add \first, 1 << 19
    shl \first, 22
    sar \first, 42
    mov \second, 1 << 41
    add \second, \word
    sar \second, 42
.endm

// Sets rsi to 1 if delta is positive and else to 0, and rdx to what an odd g has added to it: -f or f.
.macro prepare_divstep
    mov rdx, rax
    neg rdx
    mov rsi, r15
    shr rsi, 63
    cmove rdx, rax
.endm

// Each of f and g shares one word with its row of the matrix, in rax and rcx, so one instruction updates all
// three. The row's entries start 20 bits above their last places, and are halved whenever g is. Both outcomes
// of each choice are computed ahead, so that a step waits for only three instructions of the one before.
.macro divstep
    prepare_divstep
    add rdx, rcx
    mov r8, r10
    sub r8, r15
    dec r15
    test rcx, rsi
    cmovne rax, rcx
    cmovne r15, r8
    test rcx, 1
    cmovne rcx, rdx
    sar rcx, 1
.endm

.irp batch, 0, 1, 2
core25519_begin_routine core25519_x86_divsteps_\batch
    pack rax, r12, \batch, 40
    pack rcx, r13, \batch, 62
    mov r10, -2
    .rept 20
    divstep
    .endr
    unpack rax, r8, r9
    unpack rcx, r10, r11
core25519_end_routine core25519_x86_divsteps_\batch
.endr

// Multiplies the column (top, bottom) by the batch's matrix, modulo 2^64.
.macro multiply_column top, bottom
    mov rax, \top
    mov rcx, \bottom
    imul \top, r8
    imul rcx, r9
    imul rax, r10
    imul \bottom, r11
    add \top, rcx
    add \bottom, rax
.endm

core25519_begin_routine core25519_x86_apply_batch
    multiply_column r12, r13
    .irp column, 0, 8
    mov rdx, [rdi + .Lmatrix + \column]
    mov rsi, [rdi + .Lmatrix + 16 + \column]
    multiply_column rdx, rsi
    mov [rdi + .Lmatrix + \column], rdx
    mov [rdi + .Lmatrix + 16 + \column], rsi
    .endr
core25519_end_routine core25519_x86_apply_batch

// Adds one row of the matrix times the limbs r12 and r13 to the signed 128-bit sum in high:low.
.macro add_row_times_limbs row, low, high
    mov rax, r12
    imul qword ptr [rdi + .Lmatrix + 16 * \row]
    add \low, rax
    adc \high, rdx
    mov rax, r13
    imul qword ptr [rdi + .Lmatrix + 16 * \row + 8]
    add \low, rax
    adc \high, rdx
.endm

// Adds the matrix times limb `index` of the numbers at a and b to two sums, in r9:r8 and r11:r10.
.macro add_matrix_times_limbs a, b, index
    .if \index == 0
    .irp sum, r8d, r9d, r10d, r11d
    xor \sum, \sum
    .endr
    .endif
    mov r12, [rdi + \a + 8 * \index]
    mov r13, [rdi + \b + 8 * \index]
    add_row_times_limbs 0, r8, r9
    add_row_times_limbs 1, r10, r11
.endm

.macro store_low_bits at, low, bits
    mov rax, \low
    and rax, [rip + .Llow_\bits\()_bits]
    mov [rdi + \at], rax
.endm

.macro shift_sums_right bits
    shrd r8, r9, \bits
    sar r9, \bits
    shrd r10, r11, \bits
    sar r11, \bits
.endm

.macro store_top_limb at, low, high
    shr \low, 60
    imul \high, \high, 16
    add \low, \high
    mov [rdi + \at + 32], \low
.endm

// Multiplies (f, g) by the matrix, and divides by 2^60. That drops the lowest limbs, which are zero.
core25519_begin_routine core25519_x86_update_f_and_g
    .irp index, 0, 1, 2, 3, 4
    add_matrix_times_limbs .Lf, .Lg, \index
    .if \index > 0
    store_low_bits .Lf+8*\index-8, r8, 60
    store_low_bits .Lg+8*\index-8, r10, 60
    .endif
    .if \index < 4
    shift_sums_right 60
    .endif
    .endr
    store_top_limb .Lf, r8, r9
    store_top_limb .Lg, r10, r11
core25519_end_routine core25519_x86_update_f_and_g

// Adds 19 times what high:low holds beyond 2^255 to the two lowest limbs, which are left without a carry.
.macro wrap_round at, low, high
    shr \low, 51
    mov rax, \high
    and rax, [rip + .Llow_38_bits]
    shl rax, 13
    add rax, \low
    imul rax, rax, 19
    add [rdi + \at], rax
    sar \high, 38
    imul \high, \high, 19
    add [rdi + \at + 8], \high
.endm

// Multiplies (d, e) by the matrix, modulo p.
core25519_begin_routine core25519_x86_update_d_and_e
    .irp index, 0, 1, 2, 3, 4
    add_matrix_times_limbs .Ld, .Le, \index
    store_low_bits .Ld+8*\index, r8, 51
    store_low_bits .Le+8*\index, r10, 51
    .if \index < 4
    shift_sums_right 51
    .endif
    .endr
    wrap_round .Ld, r8, r9
    wrap_round .Le, r10, r11
core25519_end_routine core25519_x86_update_d_and_e

// f is now 1 or -1, and the inverse is d with f's sign. If the input was zero, f is p and d is zero. 64 times
// the prime makes every limb positive.
core25519_begin_routine core25519_x86_inverse_end
    mov rsi, [rdi + .Lf + 32]
    sar rsi, 63
    imul rsi, rsi, 2
    add rsi, 1
    mov rcx, ((1 << 51) - 19) * 64
    .set .Loffset, .Ld
    .irp limb, r8, r9, r10, r11, r12
    mov \limb, rsi
    imul \limb, [rdi + .Loffset]
    add \limb, rcx
    mov rcx, ((1 << 51) - 1) * 64
    .set .Loffset, .Loffset + 8
    .endr
    limbs_to_words
    store_words .Lslot_D
core25519_end_routine core25519_x86_inverse_end

// Replaces the slot D by its inverse, or by zero if it has none.
core25519_begin_routine core25519_x86_invert
    call core25519_x86_inverse_start
    mov qword ptr [rdi + .Lcounter], 10
1:  call core25519_x86_round_start
    .irp batch, 0, 1, 2
    call core25519_x86_divsteps_\batch
    call core25519_x86_apply_batch
    .endr
    call core25519_x86_update_f_and_g
    call core25519_x86_update_d_and_e
    dec qword ptr [rdi + .Lcounter]
    jne 1b
    call core25519_x86_inverse_end
core25519_end_routine core25519_x86_invert
