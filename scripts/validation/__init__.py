"""Evidence that both backends give the link that was asked for. `scripts/validate-link` runs it."""
