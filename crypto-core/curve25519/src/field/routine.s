// Each routine is a hidden symbol with a size, by which the proofs find its bytes.

.macro core25519_routine name
    .p2align 5
    .globl \name
    .hidden \name
    .type \name, %function
\name:
.endm

.macro core25519_end name
    ret
    .size \name, . - \name
.endm

.text
