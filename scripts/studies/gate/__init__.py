"""The benchmark of docs/gate.md: how often `pqttlb check` raises a false alarm or misses a change."""
