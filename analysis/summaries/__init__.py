"""This package compares each cell with its baseline, names the cells, and formats the results as tables."""
