"""One kernel's product with a signal, and its subtraction from it, in vector instructions.

A row of an image kernel is too short for a compiler to vectorise: written as plain loops, these two
operations take several times as long. LLVM maps the vectors to whatever the processor has.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from convcode.sparse.lattice import LANES, UNROLL

_FLAGS = ("contract",)


class _Emitter:
    """Writes the loop over the pieces of one kernel. `pieces` is a `lattice.Pieces`."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._context, self._builder = context, builder
        self._types, self._arguments = signature.args, arguments
        self.vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), LANES)

    def _address(self, array_type: Any, array: Any, index: Any) -> Any:
        data = self._context.make_array(array_type)(self._context, self._builder, array).data
        return self._builder.gep(data, [index])

    def _field(self, field: int, index: Any) -> Any:
        array = self._builder.extract_value(self._arguments[1], field)
        return self._address(self._types[1][field], array, index)

    def load(self, argument: int, index: Any) -> Any:
        return self._builder.load(self._place(argument, index), align=1)

    def store(self, argument: int, index: Any, value: Any) -> None:
        self._builder.store(value, self._place(argument, index), align=1)

    def _place(self, argument: int, index: Any) -> Any:
        address = self._address(self._types[argument], self._arguments[argument], index)
        return self._builder.bitcast(address, self.vector.as_pointer())

    def pieces(self) -> Iterator[tuple[Any, Any]]:
        """Inside the loop, yield `UNROLL` times a piece's index in the signal and its values."""
        builder, (kernel, start) = self._builder, self._arguments[2:4]
        whole = kernel.type
        first, last = (builder.load(self._field(0, builder.add(kernel, whole(n)))) for n in (0, 1))
        with cgutils.for_range_slice(builder, first, last, whole(UNROLL)) as (group, _):
            for n in range(UNROLL):
                piece = builder.add(group, whole(n))
                values = self._field(2, builder.mul(piece, whole(LANES)))
                yield (
                    builder.add(start, builder.load(self._field(1, piece))),
                    builder.load(builder.bitcast(values, self.vector.as_pointer()), align=1),
                )

    def shuffle(self, vector: Any, lanes: Any) -> Any:
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
        return self._builder.shuffle_vector(vector, vector, order)


def _project(_: Any, signal: Any, pieces: Any, kernel: Any, start: Any) -> Any:
    """Return the product of `signal` with a kernel whose first value lies at `start`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Emitter(context, builder, signature, arguments)
        sums = [cgutils.alloca_once_value(builder, code.vector(None)) for _ in range(UNROLL)]
        for n, (index, values) in enumerate(code.pieces()):
            product = builder.fmul(code.load(0, index), values, flags=_FLAGS)
            builder.store(builder.fadd(builder.load(sums[n]), product, flags=_FLAGS), sums[n])
        total = builder.load(sums[0])
        for other in sums[1:]:
            total = builder.fadd(total, builder.load(other))
        while (half := total.type.count // 2) > 0:
            total = builder.fadd(*(code.shuffle(total, range(n, n + half)) for n in (0, half)))
        return builder.extract_element(total, ir.IntType(32)(0))

    return signal.dtype(signal, pieces, types.int64, types.int64), emit


def _subtract(
    _: Any, signal: Any, pieces: Any, kernel: Any, start: Any, amplitude: Any, weights: Any
) -> Any:
    """Take a scaled kernel from `signal`, sample by sample times `weights` unless that is None."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        code = _Emitter(context, builder, signature, arguments)
        scale = builder.insert_element(code.vector(None), arguments[4], ir.IntType(32)(0))
        scale = code.shuffle(scale, [0] * LANES)
        for index, values in code.pieces():
            if weights != types.none:
                values = builder.fmul(values, code.load(5, index))
            scaled = builder.fmul(scale, values, flags=_FLAGS)
            code.store(0, index, builder.fsub(code.load(0, index), scaled, flags=_FLAGS))
        return context.get_dummy_value()

    return types.none(signal, pieces, types.int64, types.int64, signal.dtype, weights), emit


project: Any = intrinsic(_project)
subtract: Any = intrinsic(_subtract)
