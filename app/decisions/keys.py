"""The key of a model in int8: its parent's, and a suffix that no other key can have."""

_INT8 = ":int8"


def int8_key(parent: str) -> str:
    return parent + _INT8


def parent_key(key: str) -> str:
    """Any other key is returned as it is."""
    return key.removesuffix(_INT8)
