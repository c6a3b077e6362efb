"""How often `check` cries wolf, and how often it catches one."""
