"""This package implements `pqttlb check`, which holds results to earlier results or to budgets."""
