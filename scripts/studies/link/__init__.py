"""The study of docs/validation.md: evidence that netem and the relay both give the configured link."""
