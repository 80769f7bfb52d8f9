"""The family `embed` beside its rivals: `accuracy` on public data, and `speed`."""
