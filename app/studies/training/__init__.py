"""Training the lab's own Arthur on a file of cases."""
