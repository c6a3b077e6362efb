"""This package creates anonymous network namespaces, and starts, watches and kills the programs that run in
them.
"""
