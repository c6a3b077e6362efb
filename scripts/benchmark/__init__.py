"""The benchmarks of scripts/bench-sweep."""
