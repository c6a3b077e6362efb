"""The study of docs/reproduction.md: why the published figures 2, 4, 5 and 6 differ from pqttlb's."""
