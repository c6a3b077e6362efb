"""This package implements `pqttlb report`, which writes an HTML page with findings, figures and tables."""
