"""Runs: models compared on a dataset, and all that is made from their stored answers."""
