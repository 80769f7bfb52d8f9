"""Training a model on a file of cases: which rows it learns from, which learner is kept, and where it is saved."""
