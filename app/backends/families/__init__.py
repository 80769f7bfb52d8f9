"""One module a model family. Each imports its heavy libraries itself, and is imported only when a model loads."""
