"""Timings of the lab. Each module or package here runs with `python -m`."""
