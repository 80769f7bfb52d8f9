"""int8: oneDNN multiplies large layers, and kernels that numba builds for this CPU do the rest."""

from ...errors import ModelError
from ..precision import Precision

WITHOUT_INT8 = "Use its parent, whose key has no :int8."
# Stored answers and policies are tied to these names. Change them with anything that changes an answer.
EIGHT_BITS, SEVEN_BITS = "int8", "int8, 7-bit weights"


def int8_precision(name: str) -> Precision | None:
    """The one of that name, or the nearest whose sums are right on this CPU. None if the name is not of an int8."""
    if name not in (EIGHT_BITS, SEVEN_BITS):
        return None
    from .jit import PARALLEL_FOR  # numba takes a while to import, and only int8 needs it
    from .multiply import sums_exactly
    from .products import Int8Precision

    if PARALLEL_FOR is None:
        raise ModelError("int8 needs torch 2.10 or newer.", WITHOUT_INT8)
    if name == EIGHT_BITS and sums_exactly(127):
        return Int8Precision(EIGHT_BITS, largest=127)
    if sums_exactly(63):
        return Int8Precision(SEVEN_BITS, largest=63)
    raise ModelError("This build of torch has no int8 kernel that works on this CPU.", WITHOUT_INT8)
