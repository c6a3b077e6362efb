// These macros begin and end each assembly routine. A routine is a hidden symbol with a size, which lets the
// proofs find its bytes in the compiled library.

.macro core25519_begin_routine name
    .p2align 5
    .globl \name
    .hidden \name
    .type \name, %function
\name:
.endm

.macro core25519_end_routine name
    ret
    .size \name, . - \name
.endm

.text
