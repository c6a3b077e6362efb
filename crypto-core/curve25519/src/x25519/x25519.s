// This file implements the whole x25519 function of RFC 7748, section 5, on the frame of frame.s. These
// routines only read the key's bits and count. All arithmetic is in the routines that they call.

// Runs the ladder's step for each of the highest `steps` bits of one word of the swaps.
.macro ladder_steps kind, word, steps
    mov qword ptr [rdi + .Lcounter], \steps
1:  mov rax, [rdi + .Lkey + 8 * \word]
    mov rcx, rax
    sar rax, 63
    add rcx, rcx
    mov [rdi + .Lswap], rax
    mov [rdi + .Lkey + 8 * \word], rcx
    call core25519_\kind\()_ladder_step
    dec qword ptr [rdi + .Lcounter]
    jne 1b
.endm

.macro define_x25519 kind, has_lanes
core25519_begin_routine core25519_\kind\()_x25519
    // The peer's highest bit is ignored, and the key is clamped: bit 254 is set, and bits 255, 2, 1 and 0 are
    // not.
    mov rax, (1 << 63) - 1
    and [rdi + .Lu + 24], rax
    for_each_word mov, mov, rdi+.Lkey
    and r8, -8
    and r11, rax
    mov rax, 1 << 62
    or r11, rax
    // The ladder's points swap places at each bit that differs from the bit above it. Those differences
    // replace the key, each one place higher than its bit, so that the first is the highest of its word.
    mov r12, r8
    mov r13, r9
    mov r14, r10
    mov r15, r11
    add r12, r12
    adc r13, r13
    adc r14, r14
    adc r15, r15
    xor r8, r12
    xor r9, r13
    xor r10, r14
    xor r11, r15
    store_words .Lkey

    call core25519_x86_ladder_start
    .if \has_lanes
    call core25519_\kind\()_to_lanes
    .endif
    ladder_steps \kind, 3, 64
    ladder_steps \kind, 2, 64
    ladder_steps \kind, 1, 64
    ladder_steps \kind, 0, 63
    .if \has_lanes
    vzeroall
    call core25519_\kind\()_from_lanes
    .endif
    call core25519_x86_ladder_end
    call core25519_x86_invert
    call core25519_x86_encode
core25519_end_routine core25519_\kind\()_x25519
.endm

define_x25519 x86, 0
define_x25519 adx, 0
define_x25519 avx2, 1
define_x25519 ifma, 1
