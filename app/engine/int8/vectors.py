"""A vector of floats for kernels, which stays in the CPU's registers. It has +, -, *, / and `maximum`."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

MOST_LANES = 32
# Four vectors are then eight registers: enough to keep a core's multipliers busy, and few enough to fit.
LANES = MOST_LANES if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_VNNI = "llvm.x86.avx512.vpdpbusd.512"


class _Vector(types.Type):
    pass


Vector = Any
_VECTOR = _Vector(f"float32x{LANES}")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _VECTOR(types.float32), generate


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """LANES neighbours in a row, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, values), align=4, typ=_FLOATS)

    return _VECTOR(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, matrix, values), align=4)

    return types.void(matrix, types.intp, types.intp, vector), generate


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), values[1], values[0])

    return _VECTOR(a, b), generate


@intrinsic
def add_dots(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """To each lane's integer, the dot product of its four bytes in each of the others. It needs AVX-512 VNNI."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, kinds = ir.IntType(32), [ir.VectorType(ir.IntType(32), 16), *[ir.VectorType(ir.IntType(8), 64)] * 2]
        dots = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kinds[0], kinds), _VNNI)
        halves = []
        for first in (0, 16):
            lanes = ir.VectorType(index, 16)(list(range(first, first + 16)))
            parts = (builder.shuffle_vector(value, value, lanes) for value in values)
            halves.append(builder.call(dots, list(map(builder.bitcast, parts, kinds))))
        return builder.bitcast(builder.shuffle_vector(*halves, _INTEGERS(list(range(LANES)))), _FLOATS)

    return _VECTOR(sums, unsigned, signed), generate


@intrinsic
def as_floats(_: Any, sums: Any) -> Any:
    """The values of the integers that `add_dots` left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(builder.bitcast(values[0], _INTEGERS), _FLOATS)

    return _VECTOR(sums), generate


def _address(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    matrix = context.make_array(kind)(context, builder, values[0])
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, matrix, values[1:3]), _FLOATS.as_pointer())


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda a, b: _VECTOR if a == b == _VECTOR else None

    @lower_builtin(operation, _Vector, _Vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
