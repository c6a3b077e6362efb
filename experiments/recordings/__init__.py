"""Reads the files in which users have recorded their traffic: pages, populations and traces of links."""
