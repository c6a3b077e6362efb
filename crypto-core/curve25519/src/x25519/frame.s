// This file lays out the frame, which is all the memory that the x25519 routines use. rdi points 192 bytes
// into it, so that the offsets of the eight slots fit in one byte. `x86_64.rs` has its size, and
// `proofs/x25519/frame.py` has the same offsets.

// The caller puts the private key and the peer's public key here. The shared secret replaces the latter.
.set .Lkey, -192
.set .Lu, -160

// Each slot holds a field element in four words. In the names of RFC 7748, A and B hold x2 + z2 and x2 - z2
// between the ladder's steps, and C and D hold x3 + z3 and x3 - z3.
.set .Lslot_A, -128
.set .Lslot_B, -96
.set .Lslot_C, -64
.set .Lslot_D, -32
.set .Lslot_X1, 0
.set .Lslot_AA, 32
.set .Lslot_BB, 64
.set .Lslot_E, 96

// A mask of all ones here makes the next step swap the ladder's two points.
.set .Lswap, 128
.set .Lcounter, 136

// The vector ladders keep (A, B, C, D) and (1, 1, 1, x1) in five vectors each, then five factors of that
// size, and then twenty vectors for which they have no register.
.set .Lpoints, 192
.set .Lone_and_x1, 352
.set .Lfactors, 512
.set .Lspills, 1312

// The inversion reuses that memory for four numbers of five limbs, and a matrix.
.set .Lf, 192
.set .Lg, 232
.set .Ld, 272
.set .Le, 312
.set .Lmatrix, 352

.macro store_words at, w0=r8, w1=r9, w2=r10, w3=r11
    mov [rdi + \at], \w0
    mov [rdi + \at + 8], \w1
    mov [rdi + \at + 16], \w2
    mov [rdi + \at + 24], \w3
.endm
