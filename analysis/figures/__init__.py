"""This package turns a declared figure into files.

`figure_plan.py` selects the figure's cells and gives each varying key a place. `charts.py` computes the
numbers, with the texts of `titles.py`, and `model_curves.py` adds what the model gives between them.
`layout.py` sizes the chart and splits it into pages. `panels.py` draws one panel, `drawing.py` assembles the
panels, and `figure_files.py` writes the files.
"""
