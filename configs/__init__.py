"""This package holds the built-in sweeps. `pqttlb sweeps` shows each file's first line as its title."""
