"""This package builds lanes from veth pairs, shapes their links with netem or the relay, and observes their
packets.
"""
