"""The `pqttlb` command: one small module a subcommand, which parses, calls and prints.

Subcommands import what they call only when they run, so that `--help` does not wait for pandas.
"""
