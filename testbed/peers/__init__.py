"""This package starts and controls the TLS clients and servers: those built into pqttlb-endpoint, and users'
own servers.
"""
