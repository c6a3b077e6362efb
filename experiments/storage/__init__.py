"""This package writes and reads the results folder, and works out which samples it still lacks."""
