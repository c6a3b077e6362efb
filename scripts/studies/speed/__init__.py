"""The benchmarks of docs/speed.md: how fast a sweep runs, and whether that speed biases its results."""
