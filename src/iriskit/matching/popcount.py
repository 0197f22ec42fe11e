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
_ROW = ir.VectorType(ir.IntType(64), ROW_BITS // 64)


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(typing_context: Any, matrix: Any, rows: Any, digits: Any, upcoming: Any) -> Any:
    """Add the listed `rows` (uint32) of `matrix` to 512 counts, one a column. Row k of `digits` holds their bit k.

    The rows of `upcoming` are fetched into the cache meanwhile, a few for each group. All arrays are contiguous,
    the length of `rows` is a multiple of GROUP, and `digits` can count to GROUP at least.
    """
    return types.void(matrix, rows, digits, upcoming), _generate_adding


@intrinsic  # type: ignore[untyped-decorator]
def read_counts(typing_context: Any, digits: Any, counts: Any) -> Any:
    """Write the 512 counts in `digits` into `counts` (uint16)."""
    return types.void(digits, counts), _generate_reading


@intrinsic  # type: ignore[untyped-decorator]
def bit_count(typing_context: Any, word: Any) -> Any:
    """Count the bits of one uint64."""
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    pairs = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def _generate_adding(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix, rows, digits, upcoming = _arrays(context, builder, signature, arguments)
    index = context.get_value_type(types.intp)

    def row_of(array: Any, number: Any) -> Any:
        return builder.gep(builder.bitcast(array.data, _ROW.as_pointer()), [number])

    # The tree's digits stay in registers.
    low = [
        cgutils.alloca_once_value(builder, builder.load(row_of(digits, index(k)), align=8)) for k in range(_TREE_DEPTH)
    ]

    def add_tree(start: Any, level: int) -> Any:
        """Add 2**level rows into the digits below `level`, and return the carry."""
        if level == 0:
            row = builder.zext(builder.load(builder.gep(rows.data, [start])), index)
            return builder.load(row_of(matrix, row), align=8)
        a = add_tree(start, level - 1)
        b = add_tree(builder.add(start, index(2 ** (level - 1))), level - 1)
        digit, differ = builder.load(low[level - 1]), builder.xor(a, b)
        builder.store(builder.xor(digit, differ), low[level - 1])
        return builder.or_(builder.and_(a, b), builder.and_(digit, differ))

    byte_pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
    prefetch_type = ir.FunctionType(ir.VoidType(), [byte_pointer, flag, flag, flag])
    prefetch = cgutils.get_or_insert_function(builder.module, prefetch_type, "llvm.prefetch.p0")
    groups = builder.udiv(rows.nitems, index(GROUP))
    divisor = builder.select(cgutils.is_null(builder, groups), index(1), groups)
    share = builder.udiv(builder.add(builder.extract_value(upcoming.shape, 0), builder.sub(divisor, index(1))), divisor)
    carry, digit_count = cgutils.alloca_once(builder, _ROW), builder.extract_value(digits.shape, 0)

    with cgutils.for_range_slice(builder, index(0), rows.nitems, index(GROUP)) as (start, group):
        with cgutils.for_range(builder, share) as fetch:  # a prefetch past the end is harmless
            row = row_of(upcoming, builder.add(builder.mul(group, share), fetch.index))
            builder.call(prefetch, [builder.bitcast(row, byte_pointer), flag(0), flag(2), flag(1)])  # read, L2, data
        builder.store(add_tree(start, _TREE_DEPTH), carry)
        with cgutils.for_range(builder, digit_count, start=index(_TREE_DEPTH)) as higher:
            digit, carried = builder.load(slot := row_of(digits, higher.index), align=8), builder.load(carry)
            builder.store(builder.xor(digit, carried), slot, align=8)
            builder.store(builder.and_(digit, carried), carry)
    for k, slot in enumerate(low):
        builder.store(builder.load(slot), row_of(digits, index(k)), align=8)
    return context.get_dummy_value()


def _generate_reading(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Gather the digits into integers, 32 counts at a time."""
    digits, counts = _arrays(context, builder, signature, arguments)
    index, pieces = context.get_value_type(types.intp), builder.bitcast(digits.data, ir.IntType(32).as_pointer())
    flags, numbers = ir.VectorType(ir.IntType(1), 32), ir.VectorType(ir.IntType(_COUNTER_BITS), 32)
    total = cgutils.alloca_once(builder, numbers)
    highest = builder.sub(builder.extract_value(digits.shape, 0), index(1))
    with cgutils.for_range(builder, index(ROW_BITS // 32)) as part:
        builder.store(numbers(None), total)
        with cgutils.for_range_slice(builder, highest, index(-1), index(-1), inc=False) as (k, _):
            piece = builder.load(builder.gep(pieces, [builder.add(builder.mul(k, index(ROW_BITS // 32)), part.index)]))
            doubled = builder.add(so_far := builder.load(total), so_far)
            builder.store(builder.add(doubled, builder.zext(builder.bitcast(piece, flags), numbers)), total)
        place = builder.gep(builder.bitcast(counts.data, numbers.as_pointer()), [part.index])
        builder.store(builder.load(total), place, align=2)
    return context.get_dummy_value()
