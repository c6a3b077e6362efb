"""This package implements `pqttlb predict`, and compares the TCP model's times with measured ones."""
