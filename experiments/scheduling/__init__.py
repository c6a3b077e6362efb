"""This package decides which sample runs when, and on which lane of this host.

`RoundQueue` picks the next round, `RateController` sets how fast samples may start, and `LaneScheduler` gives
each sample its lane and its start time. None of the three reads a clock, so their tests run on a simulated
one. `LocalExecutor` connects them to the real clock and a testbed.
"""
