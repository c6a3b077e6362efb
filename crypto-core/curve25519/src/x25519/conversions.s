// This file implements what comes before and after the ladder's steps: its first points, the change between
// words and the limbs (pieces) of the vector ladders, and the encoding of the result.

.p2align 3
.irp bits, 12, 25, 26, 32, 38, 48, 51, 52, 56, 60
.Llow_\bits\()_bits: .quad (1 << \bits) - 1
.endr

// Puts into rax the limb that consists of the bits of `low` from bit `start` on, and the lowest `rest` bits
// of `high`.
.macro extract_limb low, start, high, rest
    mov rax, \low
    shr rax, \start
    mov rcx, \high
    and rcx, [rip + .Llow_\rest\()_bits]
    shl rcx, 64 - \start
    add rax, rcx
.endm

// Each of these two macros stores the 51-bit number in rax as a vector ladder keeps it.
.macro ifma_store_limb at
    mov [rdi + \at], rax
.endm

.macro avx2_store_limb at
    mov rcx, rax
    and rax, [rip + .Llow_26_bits]
    shr rcx, 26
    shl rcx, 32
    add rax, rcx
    mov [rdi + \at], rax
.endm

// Each of these two macros does the reverse, into any register but rcx.
.macro ifma_load_limb register, at
    mov \register, [rdi + \at]
.endm

.macro avx2_load_limb register, at
    mov \register, [rdi + \at]
    mov rcx, \register
    and \register, [rip + .Llow_32_bits]
    shr rcx, 32
    shl rcx, 26
    add \register, rcx
.endm

.macro slot_to_lane kind, slot, lane
    for_each_word mov, mov, rdi+\slot
    mov rax, r8
    and rax, [rip + .Llow_51_bits]
    \kind\()_store_limb \lane
    extract_limb r8, 51, r9, 38
    \kind\()_store_limb \lane+32
    extract_limb r9, 38, r10, 25
    \kind\()_store_limb \lane+64
    extract_limb r10, 25, r11, 12
    \kind\()_store_limb \lane+96
    mov rax, r11
    shr rax, 12
    \kind\()_store_limb \lane+128
.endm

// Turns five limbs in r8..r12, which start 51 bits apart and may overlap, into a field element in r8..r11.
.macro limbs_to_words
    mov rax, r9
    mov rcx, r10
    mov rdx, r11
    mov rsi, r12
    shl rax, 51
    shl rcx, 38
    shl rdx, 25
    shl rsi, 12
    shr r9, 13
    shr r10, 26
    shr r11, 39
    shr r12, 52
    add r8, rax
    adc r9, rcx
    adc r10, rdx
    adc r11, rsi
    adc r12, 0
    reduce_top_word r12
.endm

.macro lane_to_slot kind, lane, slot
    \kind\()_load_limb r8, \lane
    \kind\()_load_limb r9, \lane+32
    \kind\()_load_limb r10, \lane+64
    \kind\()_load_limb r11, \lane+96
    \kind\()_load_limb r12, \lane+128
    limbs_to_words
    store_words \slot
.endm

// Replaces r8..r11, which must be below twice the prime, by its remainder. A number is at least the prime
// exactly if adding 19 sets bit 255.
.macro reduce_fully
    mov r12, r8
    mov r13, r9
    mov r14, r10
    mov r15, r11
    add r12, 19
    adc r13, 0
    adc r14, 0
    adc r15, 0
    btr r15, 63
    cmovb r8, r12
    cmovb r9, r13
    cmovb r10, r14
    cmovb r11, r15
.endm

// The ladder starts from (x2, z2) = (1, 0) and (x3, z3) = (u, 1).
core25519_begin_routine core25519_x86_ladder_start
    mov eax, 1
    xor ecx, ecx
    store_words .Lslot_A, rax, rcx, rcx, rcx
    store_words .Lslot_B, rax, rcx, rcx, rcx
    for_each_word mov, mov, rdi+.Lu
    store_words .Lslot_X1
    store_sum_and_diff .Lu, .Lslot_A, .Lslot_C, .Lslot_D
core25519_end_routine core25519_x86_ladder_start

.irp kind, avx2, ifma
core25519_begin_routine core25519_\kind\()_to_lanes
    slot_to_lane \kind, .Lslot_A, .Lpoints
    slot_to_lane \kind, .Lslot_B, .Lpoints+8
    slot_to_lane \kind, .Lslot_C, .Lpoints+16
    slot_to_lane \kind, .Lslot_D, .Lpoints+24
    slot_to_lane \kind, .Lslot_A, .Lone_and_x1
    slot_to_lane \kind, .Lslot_A, .Lone_and_x1+8
    slot_to_lane \kind, .Lslot_A, .Lone_and_x1+16
    slot_to_lane \kind, .Lslot_X1, .Lone_and_x1+24
core25519_end_routine core25519_\kind\()_to_lanes

core25519_begin_routine core25519_\kind\()_from_lanes
    lane_to_slot \kind, .Lpoints, .Lslot_A
    lane_to_slot \kind, .Lpoints+8, .Lslot_B
core25519_end_routine core25519_\kind\()_from_lanes
.endr

// The ladder's result is x2 / z2. This routine puts twice x2 into the slot C, and twice z2 into the slot D.
core25519_begin_routine core25519_x86_ladder_end
    field_add_or_sub add, adc, rdi+.Lslot_A, rdi+.Lslot_B
    store_words .Lslot_C
    field_add_or_sub sub, sbb, rdi+.Lslot_A, rdi+.Lslot_B
    store_words .Lslot_D
core25519_end_routine core25519_x86_ladder_end

// The slot D now holds its inverse. The four words of the product's remainder are its encoding.
core25519_begin_routine core25519_x86_encode
    x86_field_mul rdi+.Lslot_C, rdi+.Lslot_D
    reduce_fully
    store_words .Lu
core25519_end_routine core25519_x86_encode
