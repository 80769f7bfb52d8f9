"""Labelling: how many labels a certificate takes, whether its promise holds, and how long a key takes."""
