"""Served policies under load."""
