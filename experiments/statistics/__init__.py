"""This package holds all statistics: percentiles and their confidence intervals, increases, CDFs, and the
stopping rule.

It lies below `analysis` because the scheduler needs the stopping rule during a run.
"""
