"""Products with fixed weights: a matrix product, or a convolution that reads its input where it lies.

A BLAS would repack the weights at every call, and needs each neighbourhood copied out as a row first. For one segment
of speech that costs as much as the arithmetic.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.kernel import kernel

# A tile of sums stays in registers, of which it takes 16 of AVX-512's 32, or 12 of AVX2's 16.
_ROWS, _LANES = (8, 32) if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else (6, 16)
_CACHE_LINE_BYTES = 64


class Convolution:
    def __init__(self, weights: Floats, bias: Floats | float = 0.0) -> None:
        """`weights` is (inputs, outputs), or (times, bands, inputs, outputs) for a convolution."""
        self._times, self._bands, self._inputs, self._outputs = (1, 1, *weights.shape)[-4:]
        rows = np.ascontiguousarray(weights, np.float32).reshape(-1, self._outputs)
        self._blocks = _packed(rows, np.full(self._outputs, bias, np.float32))

    def times(self, x: Floats, floor: float = -np.inf) -> Floats:
        """`maximum(x @ weights + bias, floor)`, for x (..., inputs)."""
        if x.shape[-1] != self._inputs or self._times * self._bands > 1:
            raise ValueError("the weights do not fit their input")
        flat = np.ascontiguousarray(x, np.float32).ravel()
        return _product(flat, self._blocks, self._outputs, floor).reshape(*x.shape[:-1], self._outputs)

    def replacing(self, x: Floats, floor: float) -> Floats:
        """`x` (rows, columns), with `times` of its first columns in their place."""
        if x.shape[1] < self._inputs or self._times * self._bands > 1:
            raise ValueError("the weights do not fit their input")
        return _replaced(x, self._blocks, self._outputs, floor)

    def convolve(self, x: Floats, stride: int, dilation: int, floor: float) -> Floats:
        """(frames, bands, inputs) to (frames, bands / stride, outputs), with zeros beyond the edges."""
        if x.shape[2] != self._inputs:
            raise ValueError("the weights do not fit their input")
        return _convolution(x, self._blocks, self._outputs, floor, self._times, self._bands, stride, dilation)


@kernel
def _packed(weights: Floats, bias: Floats) -> Floats:
    """(blocks, 1 + inputs, lanes): the bias and then the weights, placed so that no vector straddles a cache line."""
    inputs, outputs = weights.shape
    count = -(-outputs // _LANES)
    size = count * (1 + inputs) * _LANES
    room = np.zeros(size + _LANES, np.float32)
    first = -np.int64(room.ctypes.data) % _CACHE_LINE_BYTES // room.itemsize
    blocks = room[first : first + size].reshape(count, 1 + inputs, _LANES)
    for row in range(1 + inputs):
        for block in range(count):
            source = (weights[row - 1] if row else bias)[block * _LANES : (block + 1) * _LANES]
            for lane in range(len(source)):
                blocks[block, row, lane] = source[lane]
    return blocks


@kernel
def _product(x: Floats, blocks: Floats, outputs: int, floor: float) -> Floats:
    return _sums(x, np.arange(0, len(x), blocks.shape[1] - 1), 1, 0, blocks, outputs, floor)


@kernel
def _replaced(x: Floats, blocks: Floats, outputs: int, floor: float) -> Floats:
    (rows, columns), inputs = x.shape, blocks.shape[1] - 1
    width = outputs + columns - inputs
    out = _sums(x.ravel(), np.arange(0, x.size, columns), 1, 0, blocks, width, floor).reshape(rows, width)
    for row in range(rows):
        source, target = x[row, inputs:], out[row, outputs:]
        for i in range(len(source)):
            target[i] = source[i]
    return out


@kernel
def _convolution(
    x: Floats, blocks: Floats, outputs: int, floor: float, times: int, bands: int, stride: int, dilation: int
) -> Floats:
    frames, width, channels = x.shape
    reach, margin, row = times // 2 * dilation, bands // 2 * channels, (width + bands - 1) * channels
    positions = (width - 1) // stride + 1
    padded, starts = np.zeros((frames + 2 * reach) * row, np.float32), np.empty(frames * positions, np.int64)
    for t in range(frames):
        source, target = x[t].ravel(), padded[(t + reach) * row + margin :]
        for i in range(len(source)):
            target[i] = source[i]
        for position in range(positions):
            starts[t * positions + position] = t * row + position * stride * channels
    return _sums(padded, starts, times, dilation * row, blocks, outputs, floor).reshape(frames, positions, outputs)


@kernel
def _sums(x: Floats, starts: Ints, runs: int, gap: int, blocks: Floats, outputs: int, floor: float) -> Floats:
    """For each start, a row `outputs` wide of sums over `runs` runs of `x` that begin there and lie `gap` apart."""
    count = len(starts)
    sums = np.empty((count + _ROWS) * outputs + _LANES, np.float32)
    for row in range(0, count, _ROWS):
        # Last block first: its spare lanes spill into the next row, which the earlier blocks then overwrite.
        for block in range(len(blocks) - 1, -1, -1):
            _tile(x, starts, blocks, sums, np.float32(floor), row, block, runs, gap, outputs)
    return sums[: count * outputs]


@intrinsic  # type: ignore[untyped-decorator]
def _tile(_: Any, x: Any, starts: Any, blocks: Any, sums: Any, floor: Any, *sizes: Any) -> Any:
    """One tile of `_sums`, in LLVM's portable vectors. numba's own loops would keep the sums in memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, starts, blocks, sums = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(4)
        )
        row, block, runs, gap, outputs = cgutils.unpack_tuple(builder, arguments[5])
        vector, number = ir.VectorType(ir.FloatType(), _LANES), row.type
        add, multiply = builder.add, builder.mul

        def vector_at(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        def weights(index: Any) -> Any:
            at = multiply(add(multiply(block, depth), index), number(_LANES))
            return builder.load(vector_at(blocks, at), align=4)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, number(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

        depth, last = builder.extract_value(blocks.shape, 1), builder.sub(starts.nitems, number(1))
        run = builder.udiv(builder.sub(depth, number(1)), runs)
        rows = [add(row, number(offset)) for offset in range(_ROWS)]
        within = [builder.select(builder.icmp_signed("<", each, last), each, last) for each in rows]
        inputs = [builder.gep(x.data, [builder.load(builder.gep(starts.data, [each]))]) for each in within]
        totals = [cgutils.alloca_once_value(builder, weights(number(0))) for _ in rows]  # the bias
        with cgutils.for_range(builder, runs) as outer, cgutils.for_range(builder, run) as inner:
            weight = weights(add(add(multiply(outer.index, run), inner.index), number(1)))
            offset = add(multiply(outer.index, gap), inner.index)
            for total, start in zip(totals, inputs, strict=True):
                term = builder.fmul(spread(builder.load(builder.gep(start, [offset]))), weight, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        least = spread(arguments[4])
        for total, each in zip(map(builder.load, totals), rows, strict=True):
            target = vector_at(sums, add(multiply(each, outputs), multiply(block, number(_LANES))))
            builder.store(builder.select(builder.fcmp_ordered("<", total, least), least, total), target, align=4)

    return types.none(x, starts, blocks, sums, floor, types.StarArgTuple([types.int64] * len(sizes))), generate
