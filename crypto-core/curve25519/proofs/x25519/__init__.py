"""This package proves the whole x25519 function of the x86-64 back ends, in three parts.

- `ladder_step`, `conversions`, `inverse` and `divsteps` have the contract of each routine that computes.
- `composition` proves that those contracts, in the order of its lists of calls, make RFC 7748's function.
- `control_flow` proves that the assembly makes just those calls, with the swaps that the key's bits ask for.
"""
