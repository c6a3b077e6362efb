// These macros replace the two IFMA instructions by scalar code with the same result, so that the tests can
// run the rest of the IFMA back end on any CPU with AVX2, and under valgrind. Only the feature
// `emulated-ifma` has them.

.macro emulate_ifma half, sum, a, b
    push rax
    push rdx
    sub rsp, 96
    vmovdqu [rsp], \sum
    vmovdqu [rsp + 32], \a
    vmovdqu \sum, \b
    vmovdqu [rsp + 64], \sum
    .irp lane, 0, 8, 16, 24
    // One factor is moved to the top of its word, so that rdx gets the product's high 52 bits.
    mov rax, [rsp + 32 + \lane]
    mov rdx, [rsp + 64 + \lane]
    shl rax, 12
    shl rdx, 12
    shr rdx, 12
    mul rdx
    shr rax, 12
    add [rsp + \lane], \half
    .endr
    vmovdqu \sum, [rsp]
    add rsp, 96
    pop rdx
    pop rax
.endm

.macro vpmadd52luq sum, a, b
    emulate_ifma rax, \sum, \a, \b
.endm

.macro vpmadd52huq sum, a, b
    emulate_ifma rdx, \sum, \a, \b
.endm
