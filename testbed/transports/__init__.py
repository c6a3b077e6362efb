"""This package holds the two implementations of `Transport`, which `testbed/trial.py` defines."""
