"""This package runs a sweep's rounds on the workers of a Dask cluster. The queue of rounds and the results
stay with the client.
"""
