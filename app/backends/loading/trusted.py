"""Code that comes with a checkpoint runs only if the user has allowed the SHA-256 of the very bytes that run."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ...errors import ModelError


def run_trusted(path: Path, trusted: Sequence[str], needs: Sequence[str]) -> ModuleType:
    """The file as a module. It is read once, and no cached bytecode is consulted."""
    code = path.read_bytes()
    digest = hashlib.sha256(code).hexdigest()
    if digest not in trusted:
        raise ModelError(
            f"Its code, {path.name}, is not trusted. Its SHA-256 is {digest}.",
            f"Read {path}. To let it run, put this line in .env and restart the lab: "
            f"TRUSTED_MODELING_SHA256={','.join([*trusted, digest])}",
        )
    module = ModuleType(f"{path.stem}_{digest[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up by name
    exec(compile(code, str(path), "exec", dont_inherit=True), module.__dict__)
    if absent := [name for name in needs if not callable(getattr(module, name, None))]:
        raise ModelError(f"{path.name} has no function {absent[0]}.", f"It must define {' and '.join(needs)}.")
    return module
