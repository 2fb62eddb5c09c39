"""Eight numbers that compiled code works on at once, in the processor's vector registers.

In Python, `Lanes` are a NumPy array of eight. In compiled code they are an LLVM vector, which has
the same arithmetic, comparisons, `abs`, `&` and `|`, and is never allocated. A plain number in an
operation stands for eight copies of itself. Numba's own vectoriser does not reach loops this short.
"""

# Numba's extension interface has no types.
# mypy: allow-untyped-calls, allow-untyped-decorators

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
"""How many numbers are worked on at once."""

Lanes = Any
"""Eight floats or eight booleans."""


def load(array: Any, start: int) -> Lanes:
    """Reads eight consecutive numbers of a contiguous, one-dimensional array."""
    return array[start : start + LANES].copy()


def store(array: Any, start: int, values: Lanes) -> None:
    """Writes eight consecutive numbers of a contiguous, one-dimensional array."""
    array[start : start + LANES] = values


def lane(values: Lanes, index: int) -> float:
    """Takes one of the eight numbers, in double precision."""
    return float(values[index])


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Takes `if_true` in each lane where the condition holds, and `if_false` in the others."""
    return np.where(condition, if_true, if_false)


def minimum(first: Lanes, second: Lanes) -> Lanes:
    return np.minimum(first, second)


def maximum(first: Lanes, second: Lanes) -> Lanes:
    return np.maximum(first, second)


def copysign(size: Lanes, sign: Lanes) -> Lanes:
    """Returns each lane's `size` with the sign of its `sign`."""
    return np.copysign(size, sign)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def total(values: Lanes) -> float:
    """Adds the eight numbers up."""
    return float(values.sum())


def bitmask(condition: Lanes) -> int:
    """Returns the integer whose bit i is lane i."""
    return int(np.packbits(condition, bitorder="little")[0])


def lowest_bit(mask: int) -> int:
    """Returns the first lane that is set in a `bitmask`."""
    return (mask & -mask).bit_length() - 1


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


_BOOLEANS = _LanesType(types.boolean)
_FAST_MATH_FLAGS = ("contract", "nsz")
"""These let LLVM fuse a multiplication with an addition, and ignore the sign of zero."""


def _lanes_type_among(*kinds: Any) -> Any:
    """Returns the type of the last of these arguments that is lanes, or None if none is."""
    return next((kind for kind in reversed(kinds) if isinstance(kind, _LanesType)), None)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    """Copies a plain number into every lane. Lanes stay as they are."""
    if isinstance(kind, _LanesType):
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Calls one of LLVM's intrinsic functions, whose last argument is a vector of floats."""
    bits = 32 if arguments[-1].type.element == ir.FloatType() else 64
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{bits}")
    return builder.call(function, arguments, **options)


def _define_unary(function: Any, emit: Callable[..., Any], result: Any = lambda k: k) -> None:
    """Teaches Numba a function of one `Lanes`. `emit` builds its LLVM code."""

    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda kind: result(kind) if _lanes_type_among(kind) else None

    @lower_builtin(function, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)


def _define_binary(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Teaches Numba a function of two `Lanes`, of which either may be a plain number."""

    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda first, second: (
            _lanes_type_among(first, second) and (result or _lanes_type_among(first, second))
        )

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _lanes_type_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))


def _emit_total(builder: Any, values: Any) -> Any:
    zero = values.type.element(-0.0)
    return _call(builder, "vector.reduce.fadd", zero.type, zero, values, fastmath=("reassoc",))


def _emit_bitmask(builder: Any, condition: Any) -> Any:
    return builder.zext(builder.bitcast(condition, ir.IntType(LANES)), ir.IntType(64))


for _add in (operator.add, operator.iadd):
    _define_binary(_add, lambda b, x, y: b.fadd(x, y, flags=_FAST_MATH_FLAGS))
_define_binary(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FAST_MATH_FLAGS))
_define_binary(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FAST_MATH_FLAGS))
_define_binary(operator.truediv, lambda b, x, y: b.fdiv(x, y, flags=_FAST_MATH_FLAGS))
_define_binary(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), _BOOLEANS)
_define_binary(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), _BOOLEANS)
_define_binary(operator.and_, lambda b, x, y: b.and_(x, y))
_define_binary(operator.or_, lambda b, x, y: b.or_(x, y))
_define_binary(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define_binary(maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define_binary(copysign, lambda b, x, y: _call(b, "copysign", x.type, x, y))
_define_unary(operator.neg, lambda b, x: b.fneg(x, flags=_FAST_MATH_FLAGS))
_define_unary(abs, lambda b, x: _call(b, "fabs", x.type, x))
_define_unary(sqrt, lambda b, x: _call(b, "sqrt", x.type, x))
_define_unary(total, _emit_total, lambda kind: kind.dtype)
_define_unary(bitmask, _emit_bitmask, lambda _: types.int64)


@type_callable(where)
def _where_type(_: Any) -> Any:
    return lambda condition, first, second: (
        _lanes_type_among(first, second) or _LanesType(types.float64)
    )


@lower_builtin(where, _LanesType, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pairs = zip(values[1:], signature.args[1:], strict=True)
    choices = (_spread(context, builder, *pair, signature.return_type) for pair in pairs)
    return builder.select(values[0], *choices)


@type_callable(lane)
def _lane_type(_: Any) -> Any:
    return lambda values, index: types.float64


@lower_builtin(lane, _LanesType, types.Integer)
def _lower_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = builder.extract_element(*values)
    return context.cast(builder, number, signature.args[0].dtype, types.float64)


@type_callable(lowest_bit)
def _lowest_bit_type(_: Any) -> Any:
    return lambda mask: types.int64


@lower_builtin(lowest_bit, types.int64)
def _lower_lowest_bit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], cgutils.true_bit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Points at the lanes that start at the index `values[1]` of the array `values[0]`."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    vector = context.get_value_type(_LanesType(array.dtype))
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


@type_callable(load)
def _load_type(_: Any) -> Any:
    return lambda array, start: _LanesType(array.dtype) if array.layout == "C" else None


@lower_builtin(load, types.Array, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=1)


@type_callable(store)
def _store_type(_: Any) -> Any:
    return lambda array, start, values: types.none if array.layout == "C" else None


@lower_builtin(store, types.Array, types.Integer, types.Any)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = _LanesType(signature.args[0].dtype)
    lanes = _spread(context, builder, values[2], signature.args[2], kind)
    builder.store(lanes, _address(context, builder, signature, values), align=1)
    return context.get_dummy_value()
