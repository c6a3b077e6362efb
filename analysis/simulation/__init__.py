"""Runs the model of TCP for a cell. Summaries and predictions both ask it."""
