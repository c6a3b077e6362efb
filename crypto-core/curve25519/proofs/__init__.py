"""This package proves the core's assembly routines and curve formulas correct. See docs/proofs.md."""
