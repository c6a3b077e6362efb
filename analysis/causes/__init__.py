"""This package implements `pqttlb explain`, which splits a connection's time by cause of delay."""
