"""This package finds out what this machine has and allows: its CPUs, its limits, its kernel, and the remedy
for what it lacks.
"""
