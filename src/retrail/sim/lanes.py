"""Sixteen numbers at a time inside Numba kernels. LLVM maps them to whatever vector registers the processor has.

Lanes hold float32, int32 or truth values. They take Python's operators, `abs`, `min` and `max`, and a plain
number stands for the same number in every lane. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
called = njit(fastmath=True, error_model="numpy", no_cpython_wrapper=True)
inlined = njit(forceinline=True, fastmath=True, error_model="numpy", no_cpython_wrapper=True, _nrt=False)
Lanes = Any
WIDTH = 16
TILE = 4  # as a tile, the lanes are four rows of four pixels
_I32, _FAST = ir.IntType(32), ("nnan", "nsz", "contract")


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type, element: ir.Type) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(element, WIDTH)
        super().__init__(f"Lanes({dtype})")

    @property
    def key(self) -> str:
        return self.name


FLOATS, INTS, MASK = (
    _Lanes(types.float32, ir.FloatType()),
    _Lanes(types.int32, _I32),
    _Lanes(types.boolean, ir.IntType(1)),
)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _kind(*operands: Any) -> _Lanes:
    """The lanes among the operands or, if there are none, the lanes that hold such a number."""
    lanes = [operand for operand in operands if isinstance(operand, _Lanes)]
    return lanes[0] if lanes else FLOATS if isinstance(operands[0], types.Float) else INTS


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, len(places)), list(places)))


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _Lanes) -> Any:
    if isinstance(given, _Lanes):
        return value
    first = builder.insert_element(kind.vector(None), context.cast(builder, value, given, kind.dtype), _I32(0))
    return _pick(builder, first, [0] * WIDTH)


def _call(builder: Any, name: str, value: Any) -> Any:
    function_type = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v16f32"), [value])


def _compare(builder: Any, sign: str, a: Any, b: Any) -> Any:
    return builder.icmp_signed(sign, a, b) if a.type == INTS.vector else builder.fcmp_ordered(sign, a, b)


def _binary(function: Callable[..., Any], emit: Callable[..., Any], result: _Lanes | None = None) -> None:
    def typer(a: Any, b: Any) -> _Lanes | None:
        return (result or _kind(a, b)) if len({kind for kind in (a, b) if isinstance(kind, _Lanes)}) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _kind(*signature.args)
        return emit(builder, *(_spread(context, builder, *x, kind) for x in zip(values, signature.args, strict=True)))

    type_callable(function)(lambda _: typer)
    for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *operands)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: (
        getattr(builder, f"f{name}")(a, b, flags=_FAST) if a.type == FLOATS.vector else getattr(builder, name)(a, b)
    )


for _name, _instruction in (("add", "add"), ("sub", "sub"), ("mul", "mul"), ("truediv", "div")):
    _binary(getattr(operator, _name), _arithmetic(_instruction))
for _name, _instruction in (("and_", "and_"), ("or_", "or_"), ("lshift", "shl"), ("rshift", "ashr")):
    _binary(getattr(operator, _name), _arithmetic(_instruction))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="), ("ne", "!=")):
    _binary(getattr(operator, _name), lambda builder, a, b, sign=_sign: _compare(builder, sign, a, b), MASK)
_binary(min, lambda builder, a, b: builder.select(_compare(builder, "<", a, b), a, b))
_binary(max, lambda builder, a, b: builder.select(_compare(builder, ">", a, b), a, b))
type_callable(abs)(lambda _: lambda x: x if x == FLOATS else None)
lower_builtin(abs, _Lanes)(lambda _, builder, __, values: _call(builder, "fabs", values[0]))


def _unary(given: _Lanes, result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (result(given), lambda _, builder, __, values: emit(builder, values[0])))


def _least(builder: Any, x: Any) -> Any:
    for half in (8, 4, 2, 1):
        a, b = _pick(builder, x, range(half)), _pick(builder, x, range(half, 2 * half))
        x = builder.select(builder.fcmp_ordered("<", a, b), a, b)
    return builder.extract_element(x, _I32(0))


floor = _unary(FLOATS, FLOATS, lambda builder, x: _call(builder, "floor", x))
sqrt = _unary(FLOATS, FLOATS, lambda builder, x: _call(builder, "sqrt", x))
least = _unary(FLOATS, types.float32, _least)
ints = _unary(FLOATS, INTS, lambda builder, x: builder.fptosi(x, INTS.vector))
floats = _unary(INTS, FLOATS, lambda builder, x: builder.sitofp(x, FLOATS.vector))
raw_bits = _unary(FLOATS, INTS, lambda builder, x: builder.bitcast(x, INTS.vector))
# A mask as one integer, with lane 0 as its lowest bit.
chosen = _unary(MASK, types.int64, lambda builder, x: builder.zext(builder.bitcast(x, ir.IntType(16)), ir.IntType(64)))


@intrinsic
def lowest(_: Any, bits: Any) -> Any:
    """The first lane in an integer from `chosen`."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def in_lane(_: Any, lanes: Any, lane: Any) -> Any:
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def numbered(_: Any) -> Any:
    """0 to 15."""
    return INTS(), lambda *_: INTS.vector(list(range(WIDTH)))


@intrinsic
def spread(_: Any, number: Any) -> Any:
    kind = _kind(number)
    return kind(number), lambda context, builder, _, values: _spread(context, builder, values[0], number, kind)


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = _kind(yes, no)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        choices = (_spread(context, builder, *x, kind) for x in zip(values[1:], (yes, no), strict=True))
        return builder.select(values[0], *choices)

    return kind(MASK, yes, no), lower


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Sixteen neighbours. Here and below, an index counts through the whole of a contiguous array."""
    kind = _kind(array.dtype)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], kind.vector), align=4)

    return kind(array, types.intp), lower


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    kind = _kind(array.dtype)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = kind.vector(None)
        for lane in map(_I32, range(WIDTH)):
            index = builder.zext(builder.extract_element(values[1], lane), ir.IntType(64))
            value = builder.load(_address(context, builder, array, values[0], index, kind.vector.element))
            result = builder.insert_element(result, value, lane)
        return result

    return kind(array, INTS), lower


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], lanes.vector), align=4)

    return types.void(array, types.intp, lanes), lower


@intrinsic
def store_tile(_: Any, picture: Any, start: Any, pitch: Any, lanes: Any) -> Any:
    """Write four rows, `pitch` apart. A picture of bytes takes the lowest three of each lane, as RGB."""
    size = 3 if picture.dtype == types.uint8 else 4

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        array, start, pitch, lanes = values
        octets = builder.bitcast(lanes, ir.VectorType(ir.IntType(8), 4 * WIDTH))
        for row in range(TILE):
            line = _pick(builder, octets, [4 * (TILE * row + x) + k for x in range(TILE) for k in range(size)])
            builder.store(line, _address(context, builder, picture, array, start, line.type), align=1)
            start = builder.add(start, pitch)

    return types.void(picture, types.intp, types.intp, lanes), lower
