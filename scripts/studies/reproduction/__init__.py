"""The study of docs/reproduction.md: why the published figures 2 and 4 differ from pqttlb's."""
