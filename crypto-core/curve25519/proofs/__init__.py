"""Proofs about the core's assembled routines and its formulas. docs/crypto-core.md says what they cover."""
