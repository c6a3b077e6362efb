"""This package is the `pqttlb` command. Each subcommand has a small module that parses, calls and prints.

A subcommand imports what it calls only when it runs, so that `--help` does not wait for pandas to load. The
docstring of a subcommand's function is its `--help` text.
"""
