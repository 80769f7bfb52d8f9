"""How kernels are compiled, and run on torch's threads.

numba's own threads would spin against torch's, and abort the process where two callers meet on macOS.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import torch
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

Kernel = Callable[..., Any]
# A sum's order is then the compiler's choice, and the same for every row. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_INDEX = ir.IntType(64)
_LIBRARY = next(Path(torch.__file__).parent.glob("lib/*torch_cpu.[sd]*"))  # .so, .dylib or .dll
PARALLEL_FOR = getattr(ctypes.CDLL(str(_LIBRARY)), "torch_parallel_for", None)  # of torch's stable C interface
if PARALLEL_FOR:
    binding.add_symbol(PARALLEL_FOR.__name__, ctypes.cast(PARALLEL_FOR, ctypes.c_void_p).value)


@cache
def has_vnni() -> bool:
    """Whether numba builds for a CPU with AVX-512 VNNI."""
    return "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def compiled(function: Kernel) -> Any:
    """To be called from Python. numba keeps its machine code on disk, and sees only changes to its own file."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder can be written
        return numba.njit(function, **_OPTIONS)


def inlined(function: Kernel) -> Any:
    """To be called from a kernel."""
    return numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def threaded(function: Kernel) -> Any:
    """Makes `function(start, stop, *arguments)` a kernel's `call(count, arguments)`, which shares out range(count)."""
    kernel = inlined(function)

    def call(typing: Any, count: Any, arguments: Any) -> Any:
        signature = numba.typeof(kernel).get_call_type(typing, (numba.int64, numba.int64, *arguments), {})

        def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
            job = cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, [values[1], cgutils.false_byte]))
            callback = _callback(context, builder.module, kernel.overloads[signature.args], job.type)
            launch = ir.FunctionType(ir.IntType(32), [_INDEX, _INDEX, _INDEX, callback.type, job.type])
            parallel_for = cgutils.get_or_insert_function(builder.module, launch, "torch_parallel_for")
            builder.call(parallel_for, [_INDEX(0), values[0], _INDEX(1), callback, job])
            with builder.if_then(cgutils.as_bool_bit(builder, builder.extract_value(builder.load(job), 1))):
                context.call_conv.return_user_exc(builder, MemoryError)  # a kernel can fail in no other way

        return numba.void(numba.int64, arguments), generate

    return intrinsic(call)


def _callback(context: Any, module: Any, kernel: Any, job_type: Any) -> Any:
    """The C function `(start, stop, job)` that each thread calls. A job is the arguments, and a flag for failure."""
    callback = ir.Function(module, ir.FunctionType(ir.VoidType(), [_INDEX, _INDEX, job_type]), "share")
    callback.linkage, builder = "internal", ir.IRBuilder(callback.append_basic_block())
    start, stop, job = callback.args
    arguments = cgutils.unpack_tuple(builder, builder.extract_value(builder.load(job), 0))
    context.add_linking_libs([kernel.library])
    status, _ = context.call_internal_no_propagate(builder, kernel.fndesc, kernel.signature, [start, stop, *arguments])
    with builder.if_then(status.is_error):
        builder.store(cgutils.true_byte, cgutils.gep_inbounds(builder, job, 0, 1))
    builder.ret_void()
    return callback
