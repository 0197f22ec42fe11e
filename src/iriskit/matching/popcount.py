"""A vector population count down the columns of a bit matrix, as a Numba intrinsic.

Rows of 512 bits are summed by a Harley-Seal tree of carry-save adders (Klarqvist, Mula and Lemire, 2021).
It needs only AND, OR and XOR, so LLVM lowers it to whatever vectors the CPU has: AVX-512, AVX2, SSE or NEON.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROW_BITS = 512
_TREE_DEPTH = 5
GROUP = 2**_TREE_DEPTH  # rows that one pass of the tree takes
_COUNTER_BITS = 16


@intrinsic  # type: ignore[untyped-decorator]
def count_columns(typing_context: Any, matrix: Any, rows: Any, counts: Any, upcoming: Any) -> Any:
    """Set `counts[c]` (uint16) to how many of the listed `rows` (uint32) of `matrix` have bit c set.

    The rows of `upcoming` are fetched into the cache meanwhile, a few for each group. All arrays are
    contiguous, and the length of `rows` is a multiple of GROUP.
    """
    return types.void(matrix, rows, counts, upcoming), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix, rows, counts, upcoming = (
        context.make_array(kind)(context, builder, value) for kind, value in zip(signature.args, arguments, strict=True)
    )
    index, vector = context.get_value_type(types.intp), ir.VectorType(ir.IntType(64), ROW_BITS // 64)
    first_row = builder.bitcast(matrix.data, vector.as_pointer())
    # digits[k] holds bit k of all 512 counts.
    digits = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_COUNTER_BITS)]

    def add_rows(start: Any, level: int) -> Any:
        """Add 2**level rows into the digits below `level`, and return the carry."""
        if level == 0:
            row = builder.zext(builder.load(builder.gep(rows.data, [start])), index)
            return builder.load(builder.gep(first_row, [row]), align=8)
        a = add_rows(start, level - 1)
        b = add_rows(builder.add(start, index(2 ** (level - 1))), level - 1)
        digit, differ = builder.load(digits[level - 1]), builder.xor(a, b)
        builder.store(builder.xor(digit, differ), digits[level - 1])
        return builder.or_(builder.and_(a, b), builder.and_(digit, differ))

    byte_pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    prefetch_type = ir.FunctionType(ir.VoidType(), [byte_pointer, flag, flag, flag])
    prefetch = cgutils.get_or_insert_function(builder.module, prefetch_type, "llvm.prefetch.p0")
    first_upcoming = builder.bitcast(upcoming.data, vector.as_pointer())
    share = builder.add(
        builder.udiv(
            builder.extract_value(upcoming.shape, 0), builder.add(builder.udiv(rows.nitems, index(GROUP)), index(1))
        ),
        index(1),
    )

    with cgutils.for_range_slice(builder, index(0), rows.nitems, index(GROUP)) as (start, group):
        with cgutils.for_range(builder, share) as fetch:  # a prefetch past the end is harmless
            row = builder.gep(first_upcoming, [builder.add(builder.mul(group, share), fetch.index)])
            builder.call(prefetch, [builder.bitcast(row, byte_pointer), flag(0), flag(2), flag(1)])  # read, L2, data
        carry = add_rows(start, _TREE_DEPTH)
        for slot in digits[_TREE_DEPTH:]:
            digit = builder.load(slot)
            builder.store(builder.xor(digit, carry), slot)
            carry = builder.and_(digit, carry)

    # Gather the digits into integers, 32 counts at a time.
    flags, numbers = ir.VectorType(ir.IntType(1), 32), ir.VectorType(ir.IntType(_COUNTER_BITS), 32)
    with cgutils.for_range(builder, index(ROW_BITS // 32)) as loop:
        total = numbers(None)
        for slot in reversed(digits):
            piece = builder.load(builder.gep(builder.bitcast(slot, ir.IntType(32).as_pointer()), [loop.index]))
            total = builder.add(builder.add(total, total), builder.zext(builder.bitcast(piece, flags), numbers))
        builder.store(total, builder.gep(builder.bitcast(counts.data, numbers.as_pointer()), [loop.index]), align=2)
    return context.get_dummy_value()
