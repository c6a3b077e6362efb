"""The benchmarks and studies that produce the figures in docs/. `scripts/study` runs them."""
