"""This package runs the packet-level model of TCP for a cell, for `predict` and for warnings in summaries."""
