"""A Numba type for 16 floats side by side ("lanes"), which LLVM puts in vector registers.

When LLVM vectorises a loop itself, it uses one register at a time and waits for each result.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# Callers do not pass an intrinsic's first argument, which its annotations cannot say.
intrinsic: Any = extending.intrinsic

WIDTH = 16

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
# Fused multiply-adds only: reordering would undo the rounding that ``simd.exp`` relies on.
_FLAGS = ["contract"]
_CACHE_LINE = 8
_PREFETCH_AHEAD = 256


class _Lanes(types.Type):
    pass


floats, mask = _Lanes("floats"), _Lanes("mask")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        layout = _FLOATS if kind == floats else ir.VectorType(ir.IntType(1), WIDTH)
        super().__init__(manager, kind, layout)


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A number in every lane."""
    if isinstance(kind, _Lanes):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def lanewise(result: _Lanes, function: Any, emit: Callable[..., Any]) -> None:
    """Define a function of lanes, or of lanes and numbers, by the instructions it emits."""

    def typer(a: Any, b: Any = None, c: Any = None) -> _Lanes | None:
        return result if any(isinstance(kind, _Lanes) for kind in (a, b, c)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_spread(context, builder, *pair) for pair in pairs))

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _Lanes, types.VarArg(types.Any))(lower)
    lower_builtin(function, types.Number, _Lanes)(lower)


lanewise(floats, operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
lanewise(floats, operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
lanewise(floats, operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
lanewise(floats, operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
lanewise(floats, operator.neg, lambda builder, a: builder.fneg(a))
lanewise(mask, operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
lanewise(mask, operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b))


@type_callable(operator.pow)
def _type_square(context: Any) -> Callable[..., Any]:
    return lambda base, power: floats if base == floats and power == types.literal(2) else None


@lower_builtin(operator.pow, _Lanes, types.IntegerLiteral)
def _square(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fmul(values[0], values[0], flags=_FLAGS)


@intrinsic
def full(context: Any, number: Any) -> Any:
    return floats(number), lambda c, builder, s, values: _spread(c, builder, number, values[0])


@intrinsic
def load(context: Any, table: Any, row: Any, column: Any) -> Any:
    """``table[row, column : column + WIDTH]``. It also asks the cache for what follows."""

    def emit(c: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = c.make_array(table)(c, builder, values[0])
        start = cgutils.get_item_pointer(c, builder, table, array, values[1:])
        kind = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in range(_PREFETCH_AHEAD, _PREFETCH_AHEAD + WIDTH, _CACHE_LINE):
            ahead = builder.gep(start, [cgutils.intp_t(offset)])
            builder.call(prefetch, [ahead, *map(cgutils.int32_t, (0, 3, 1))])
        return builder.load(builder.bitcast(start, _FLOATS.as_pointer()), align=8)

    if table.dtype == types.float64 and table.layout == "C":
        return floats(table, types.intp, types.intp), emit
    return None


@intrinsic
def as_tuple(context: Any, lanes: Any) -> Any:
    kind = types.UniTuple(types.float64, WIDTH)

    def emit(c: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_element(values[0], cgutils.int32_t(i)) for i in range(WIDTH)]
        return c.make_tuple(builder, kind, items)

    return kind(floats), emit


@intrinsic
def total(context: Any, lanes: Any) -> Any:
    """The sum of the lanes, in the order that is quickest."""

    def emit(c: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _FLOATS])
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.DoubleType()(0.0), values[0]], fastmath=["reassoc"])

    return types.float64(floats), emit


@intrinsic
def accumulate(context: Any, totals: Any, factor: Any, terms: Any) -> Any:
    """``totals + factor * terms``, item by item of two tuples. A term of None adds nothing."""

    def emit(c: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        for index, kind in enumerate(terms):
            if kind != types.none:
                term = _spread(c, builder, kind, builder.extract_value(values[2], index))
                product = builder.fmul(values[1], term, flags=_FLAGS)
                total = builder.fadd(builder.extract_value(result, index), product, flags=_FLAGS)
                result = builder.insert_value(result, total, index)
        return result

    return (totals(totals, floats, terms), emit) if len(totals) == len(terms) else None


@intrinsic
def zeros(context: Any, like: Any) -> Any:
    """A tuple of lanes of zeros, as long as ``like``."""
    kind = types.UniTuple(floats, len(like))
    return kind(like), lambda c, builder, s, values: c.get_value_type(kind)(None)
