"""The compiled sweep, with the vector operations that it is written in (numba's cache needs them in one file).

For each tile of `packing`'s table, the local fields are summed afresh. Sixteen chains then draw their states in
parallel, one in each lane. LLVM splits the vectors to fit whichever CPU it runs on. A large tile is summed in *blocks*
of sites, each for all the groups in turn, so that one block stays in the core's cache. Meanwhile those rows of the next
block that some chain needs are prefetched.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, models, overload, register_model

from entropy_core.potts.backends.base import GIBBS, MAX_ACCEPTANCE, METROPOLIS

LANES = 16
ROW_SIZE = 80
"""Terms in a row: 4 protein sites or 20 RNA sites."""
MAX_SPARSE_NEIGHBOURS = 24

_FLOAT, _BYTE, _SHORT, _INT, _LONG = ir.FloatType(), ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64)
_CACHE_LINE_BYTES = 64
_MAX_POLL_COUNT = 2**19  # about 0.2 ms


class SweepCall(NamedTuple):
    """The arrays of one `Backend.run_sweeps`. A group is the `LANES` chains of one vector, which share a bias."""

    initial_states: np.ndarray
    reference: np.ndarray
    chain_of_lane: np.ndarray
    """(group, lane), as is `seeds`."""
    seeds: np.ndarray
    lane_counts: np.ndarray
    """The lanes of each group that have a chain. The draws of the others are ignored."""
    biases: np.ndarray
    """(bias, site, code)."""
    bias_of_group: np.ndarray
    scales: np.ndarray
    """Times log₂ e, as are `strengths`. With that one more constant, the exponentials would spill AVX2's registers."""
    strengths: np.ndarray
    sampler: int
    reverse: bool
    initial_codes: np.ndarray
    codes: np.ndarray
    """Zeroed scratch space: (group, site × LANES + lane), as is `initial_codes`."""
    mutated: np.ndarray
    """Zeroed scratch space: (group, word, lane), with one bit for each site whose code is not 0."""
    used_codes: np.ndarray
    """Zeroed scratch space: (group, site). In a task's first group, one bit for each code that its chains have."""
    totals: np.ndarray
    """Zeroed scratch space: (group, energy or affinity, lane)."""
    partial_sums: np.ndarray
    """Scratch space: (group, lane, ROW_SIZE), the fields from the blocks so far. It is empty if tiles are one block."""
    final_states: np.ndarray
    readings: np.ndarray
    """(energy or affinity, sweep + 1, chain)."""


class _Vector(types.Type):
    """LANES values: float32, or the int16 terms of a rounded table."""


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_SHORT if vector is _Terms else _FLOAT, LANES))


_Lanes, _Terms = _Vector("entropy_lanes"), _Vector("entropy_terms")


def _build_constant(kind: Any, value: float) -> Any:
    return ir.Constant(ir.VectorType(kind, LANES), [value] * LANES)


def _shuffle_vectors(builder: Any, left: Any, right: Any, order: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(order)), list(order)))


def _broadcast_scalar(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_build_constant(value.type, 0), value, _INT(0))
    return _shuffle_vectors(builder, first, first, [0] * LANES)


def _get_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, width: int) -> Any:
    """Return a pointer to `width` elements from a flat index, whatever the shape of the array."""
    start = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer())


@intrinsic
def _load_vector(_: Any, array: Any, index: Any) -> Any:
    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = builder.load(_get_vector_pointer(context, builder, array, args[0], args[1], LANES), align=1)
        return builder.uitofp(value, ir.VectorType(_FLOAT, LANES)) if array.dtype == types.uint8 else value

    return (_Terms if array.dtype == types.int16 else _Lanes)(array, types.intp), emit_ir


@intrinsic
def _select_by_width(_: Any, table: Any, if_float: Any, if_integer: Any) -> Any:
    """Choose by the type of `table`, when compiling."""
    index = 2 if table.dtype == types.int16 else 1
    return (table, if_float, if_integer)[index](table, if_float, if_integer), lambda context, builder, _, args: args[
        index
    ]


@intrinsic
def _add_terms(_: Any, totals: Any, terms: Any, step: Any) -> Any:
    """Add terms of the table to float32 totals. Integer terms are in units of `step`."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = args[1]
        if terms is _Terms:
            values = builder.fmul(
                builder.sitofp(values, args[0].type), _broadcast_scalar(builder, args[2]), flags=["contract"]
            )
        return builder.fadd(args[0], values, flags=["contract"])

    return _Lanes(totals, terms, types.float32), emit_ir


@intrinsic
def _store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = _get_vector_pointer(context, builder, array, args[0], args[1], LANES)
        value = args[2] if array.dtype == types.float32 else builder.fptoui(args[2], ir.VectorType(_BYTE, LANES))
        builder.store(value, pointer, align=1)

    return types.void(array, types.intp, vector), emit_ir


@intrinsic
def _fill_vector(_: Any, value: Any) -> Any:
    return _Lanes(types.float32), lambda context, builder, _, args: _broadcast_scalar(builder, args[0])


def _build_elementwise(emit_ir: Callable[..., Any], python_operator: Any = None) -> Any:
    @intrinsic
    def apply_operation(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda context, builder, _, args: emit_ir(builder, *args)

    if python_operator:
        overload(python_operator)(lambda a, b: (lambda a, b: apply_operation(a, b)) if isinstance(a, _Vector) else None)
    return apply_operation


def _build_indicator(comparison: str) -> Callable[..., Any]:
    return lambda build, a, b: build.select(
        build.fcmp_ordered(comparison, a, b), _build_constant(_FLOAT, 1), _build_constant(_FLOAT, 0)
    )


def _build_arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: (
        getattr(builder, name)(a, b)
        if a.type.element == _SHORT
        else getattr(builder, f"f{name}")(a, b, flags=["contract"])
    )


_build_elementwise(_build_arithmetic("add"), operator.add)
_build_elementwise(_build_arithmetic("sub"), operator.sub)
_build_elementwise(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]), operator.mul)
_select_maximum = _build_elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_is_less, _is_equal = _build_elementwise(_build_indicator("<")), _build_elementwise(_build_indicator("=="))


@intrinsic
def _compare_lanes(_: Any, left: Any, right: Any) -> Any:
    """Return one bit for each lane, set where the vectors differ."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered("!=", *args), ir.IntType(LANES)), _LONG)

    return types.int64(left, right), emit_ir


@intrinsic
def _collect_bits(_: Any, codes: Any) -> Any:
    """Return a word in which each lane has set the bit of its code, modulo 32."""

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        shifts = builder.and_(builder.fptosi(args[0], ir.VectorType(_INT, LANES)), _build_constant(_INT, 31))
        bits = builder.shl(_build_constant(_INT, 1), shifts)
        function_type = ir.FunctionType(_INT, [bits.type])
        reduce = cgutils.get_or_insert_function(builder.module, function_type, "llvm.vector.reduce.or.v16i32")
        return builder.call(reduce, [bits])

    return types.uint32(codes), emit_ir


@intrinsic
def _compute_exp2(_: Any, exponent: Any) -> Any:
    """Valid for exponents up to 0, to 4e-6. It is clipped at 2⁻⁸⁶, to avoid slow subnormal numbers."""
    series = np.polynomial.Chebyshev.interpolate(np.exp2, 4, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial)

    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        floor, rounder = _build_constant(_FLOAT, -86), _build_constant(_FLOAT, 1.5 * 2**23 + 127)
        clipped = builder.select(builder.fcmp_ordered(">", args[0], floor), args[0], floor)
        shifted = builder.fadd(clipped, rounder)  # its low bits now hold the exponent field of 2^round(clipped)
        fraction = builder.fsub(clipped, builder.fsub(shifted, rounder))
        value = _build_constant(_FLOAT, float(series.coef[-1]))
        for coefficient in series.coef[-2::-1]:
            product = builder.fmul(value, fraction, flags=["contract"])
            value = builder.fadd(product, _build_constant(_FLOAT, float(coefficient)), flags=["contract"])
        power = builder.shl(builder.bitcast(shifted, ir.VectorType(_INT, LANES)), _build_constant(_INT, 23))
        return builder.fmul(value, builder.bitcast(power, value.type), flags=["contract"])

    return _Lanes(exponent), emit_ir


@intrinsic
def _draw_uniforms(_: Any, seeds: Any, index: Any, counter: Any) -> Any:
    """Return two numbers in (0, 1) for each lane: output `counter` of the SplitMix64 stream of its seed."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.load(_get_vector_pointer(context, builder, seeds, args[0], args[1], LANES), align=8)
        bits = builder.add(bits, _broadcast_scalar(builder, builder.mul(args[2], _LONG(0x9E3779B97F4A7C15))))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = builder.mul(
                builder.xor(bits, builder.lshr(bits, _build_constant(_LONG, shift))), _build_constant(_LONG, factor)
            )
        bits = builder.xor(bits, builder.lshr(bits, _build_constant(_LONG, 31)))
        pair = []
        for shift in (40, 8):
            word = builder.trunc(builder.lshr(bits, _build_constant(_LONG, shift)), ir.VectorType(_INT, LANES))
            odd = builder.or_(builder.and_(word, _build_constant(_INT, 2**24 - 1)), _build_constant(_INT, 1))
            pair.append(
                builder.fmul(builder.sitofp(odd, ir.VectorType(_FLOAT, LANES)), _build_constant(_FLOAT, 2.0**-24))
            )
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(_Lanes, 2)(seeds, types.intp, types.intp), emit_ir


@intrinsic
def _load_columns(_: Any, rows: Any, column: Any) -> Any:
    """Return four adjacent columns of a (LANES, ROW_SIZE) array."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load_quad(lane: int) -> Any:
            index = builder.add(args[1], cgutils.intp_t(lane * ROW_SIZE))
            return builder.load(_get_vector_pointer(context, builder, rows, args[0], index, 4), align=4)

        def concatenate_vectors(parts: list[Any]) -> Any:
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                parts = [_shuffle_vectors(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
            return parts[0]

        def interleave_vectors(a: Any, b: Any, pattern: tuple[int, ...]) -> Any:
            return _shuffle_vectors(
                builder, a, b, [offset + k % 4 + k // 4 * LANES for offset in range(0, LANES, 4) for k in pattern]
            )

        # The usual 4×4 transposition, within every group of four lanes at once.
        a, b, c, d = (concatenate_vectors([load_quad(lane) for lane in range(first, LANES, 4)]) for first in range(4))
        halves = [
            (interleave_vectors(a, b, pattern), interleave_vectors(c, d, pattern))
            for pattern in ((0, 4, 1, 5), (2, 6, 3, 7))
        ]
        columns = [interleave_vectors(*half, pattern) for half in halves for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(_Lanes, 4)(rows, types.intp), emit_ir


def _get_element_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def _prefetch_row(_: Any, table: Any, index: Any) -> Any:
    """Start to load the row at `index` into the level 2 cache."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.bitcast(_get_element_pointer(context, builder, signature, args), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for offset in range(0, ROW_SIZE * table.dtype.bitwidth // 8, _CACHE_LINE_BYTES):
            line = builder.gep(pointer, [_LONG(offset)])
            builder.call(prefetch, [line, _INT(0), _INT(2), _INT(1)])  # a read, of moderate locality, of data

    return types.void(table, types.intp), emit_ir


@intrinsic
def _increment_atomically(_: Any, counters: Any, index: Any) -> Any:
    """Return the previous value."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _get_element_pointer(context, builder, signature, args), _LONG(1), "acq_rel")

    return types.int64(counters, types.intp), emit_ir


@intrinsic
def _load_atomically(_: Any, counters: Any, index: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_get_element_pointer(context, builder, signature, args), "acquire", 8)

    return types.int64(counters, types.intp), emit_ir


@intrinsic
def _store_atomically(_: Any, counters: Any, index: Any, value: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], _get_element_pointer(context, builder, signature, args), "release", 8)

    return types.void(counters, types.intp, types.int64), emit_ir


_inlined = njit(forceinline=True, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined_once = njit(inline="always")
"""For a large function with one caller, which LLVM would otherwise optimise again at each level of inlining."""


@_inlined
def _load_row(array: np.ndarray, index: int) -> Any:
    # Five vectors rather than one wide one, which LLVM would break into scalars.
    a, b, c = _load_vector(array, index), _load_vector(array, index + LANES), _load_vector(array, index + 2 * LANES)
    return a, b, c, _load_vector(array, index + 3 * LANES), _load_vector(array, index + 4 * LANES)


@_inlined
def _add_rows(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4]


@_inlined
def _add_term_row(totals: Any, terms: Any, step: float) -> Any:
    a, b = _add_terms(totals[0], terms[0], step), _add_terms(totals[1], terms[1], step)
    c, d = _add_terms(totals[2], terms[2], step), _add_terms(totals[3], terms[3], step)
    return a, b, c, d, _add_terms(totals[4], terms[4], step)


@_inlined
def _store_row(array: np.ndarray, index: int, row: Any) -> None:
    _store_vector(array, index, row[0])
    _store_vector(array, index + LANES, row[1])
    _store_vector(array, index + 2 * LANES, row[2])
    _store_vector(array, index + 3 * LANES, row[3])
    _store_vector(array, index + 4 * LANES, row[4])


@_inlined
def _accumulate_vector(totals: np.ndarray, index: int, terms: Any, step: float) -> None:
    _store_vector(totals, index, _add_terms(_load_vector(totals, index), terms, step))


@_inlined
def _count_below(cumulative: np.ndarray, states: int, threshold: Any) -> Any:
    a = b = _fill_vector(0)
    for state in range(states - 1):
        a, b = b, a + _is_less(_load_vector(cumulative, state * LANES), threshold)
    return a + b


@_inlined
def _select_weight(weights: np.ndarray, states: int, chosen: Any) -> Any:
    weight = _fill_vector(0)
    for state in range(states):
        weight = weight + _load_vector(weights, state * LANES) * _is_equal(chosen, _fill_vector(state))
    return weight


@_inlined_once
def _draw_metropolis(logits: np.ndarray, states: int, old: Any, first: Any, second: Any) -> Any:
    proposed = zero = _fill_vector(0)
    for state in range(1, states):
        proposed = proposed + _is_less(_fill_vector(state / states), first)
    # From logits, since a forbidden state and a very improbable one have the same clipped weight.
    deficit = _select_weight(logits, states, old) - _select_weight(logits, states, proposed)
    return old + _is_less(second, _compute_exp2(zero - _select_maximum(deficit, zero))) * (proposed - old)


@_inlined_once
def _draw_metropolized_gibbs(weights: np.ndarray, states: int, old: Any, first: Any, second: Any) -> Any:
    """Liu (1996): propose among the other states, by their weights."""
    old_weight, others_total = _select_weight(weights, states, old), _fill_vector(0)
    cumulative = weights[states:]
    for state in range(states):
        weight = _load_vector(weights, state * LANES) * (_fill_vector(1) - _is_equal(old, _fill_vector(state)))
        others_total = others_total + weight
        _store_vector(cumulative, state * LANES, others_total)
    proposed = _count_below(cumulative, states, first * others_total)
    reverse_total = others_total - _select_weight(weights, states, proposed) + old_weight
    limit = others_total * _fill_vector(MAX_ACCEPTANCE)
    return old + _is_less(second * _select_maximum(reverse_total, others_total), limit) * (proposed - old)


@_inlined_once
def _draw_codes(
    local: np.ndarray,
    column: int,
    site_biases: np.ndarray,
    scale: Any,
    strength: Any,
    sampler: int,
    old: Any,
    first: Any,
    second: Any,
    weights: np.ndarray,
) -> Any:
    """Draw one site in each lane, given its fields from `column` of `local`. `weights` is scratch space."""
    states = len(site_biases)
    for quad in range(0, states - 1, 4):
        a, b, c, d = _load_columns(local, column + quad)
        _store_vector(weights, (quad + 1) * LANES, a)
        _store_vector(weights, (quad + 2) * LANES, b)
        _store_vector(weights, (quad + 3) * LANES, c)
        _store_vector(weights, (quad + 4) * LANES, d)
    a = b = strength * _fill_vector(site_biases[0])
    _store_vector(weights, 0, a)
    for state in range(1, states):
        logit = scale * _load_vector(weights, state * LANES) + strength * _fill_vector(site_biases[state])
        _store_vector(weights, state * LANES, logit)
        a, b = b, _select_maximum(a, logit)  # two alternating maxima halve the latency
    if sampler == METROPOLIS:
        return _draw_metropolis(weights, states, old, first, second)
    max_logit, total = _select_maximum(a, b), _fill_vector(0)
    if sampler == GIBBS:
        for state in range(states):
            total = total + _compute_exp2(_load_vector(weights, state * LANES) - max_logit)
            _store_vector(weights, state * LANES, total)
        return _count_below(weights, states, first * total)
    for state in range(states):
        _store_vector(weights, state * LANES, _compute_exp2(_load_vector(weights, state * LANES) - max_logit))
    return _draw_metropolized_gibbs(weights, states, old, first, second)


@_inlined_once
def _list_used_rows(packed: Any, used_codes: np.ndarray, tile: int, block: int, offsets: np.ndarray) -> int:
    """Write the `offsets` in the table of those rows of a block that some chain needs, and return their number."""
    count = 0
    for word in range(packed.block_words[block, 0], packed.block_words[block, 1]):
        sites = packed.neighbours[tile, np.uintp(word)] & packed.block_masks[block, np.uintp(word)]
        while sites:
            site = np.uintp(64 * word + trailing_zeros(sites))
            sites &= sites - 1
            codes = np.int64(used_codes[site]) & ~1
            while codes:
                offsets[np.uintp(count)] = (packed.first_row[tile, site] + trailing_zeros(codes)) * packed.row_stride
                codes &= codes - 1
                count += 1
    return count


@_inlined_once
def _sum_rows_by_lane(
    packed: Any, call: Any, group: int, tile: int, block: int, prefetched: np.ndarray, local: np.ndarray
) -> None:
    """Add one block's rows, with each lane's sum in registers. After the last block, `local` has the tile's fields.

    The lanes also share the prefetching of the rows at the offsets `prefetched`.
    """
    codes, mutated, first_row = call.codes[group], call.mutated[group], packed.first_row[tile]
    lane_count = call.lane_counts[group]
    prefetch_count = -(-len(prefetched) // lane_count)
    for lane in range(lane_count):
        for index in range(prefetch_count * lane, min(prefetch_count * (lane + 1), len(prefetched))):
            _prefetch_row(packed.table, prefetched[np.uintp(index)])
        partial_index = (group * LANES + lane) * ROW_SIZE
        row = _load_row(call.partial_sums, partial_index) if block else _load_row(packed.fields, tile * ROW_SIZE)
        terms = _select_by_width(packed.table, row, _load_row(packed.table, 0))  # integers are summed from 0
        for word in range(np.uintp(packed.block_words[block, 0]), np.uintp(packed.block_words[block, 1])):
            bits = mutated[word, lane] & packed.neighbours[tile, word] & packed.block_masks[block, word]
            while bits:
                other = 64 * np.intp(word) + trailing_zeros(bits)
                bits &= bits - 1
                offset = (first_row[np.uintp(other)] + codes[np.uintp(other * LANES + lane)]) * packed.row_stride
                terms = _add_rows(terms, _load_row(packed.table, offset))
        row = _select_by_width(packed.table, terms, _add_term_row(row, terms, packed.step))
        if block == len(packed.block_masks) - 1:
            _store_row(local, lane * ROW_SIZE, row)
        else:
            _store_row(call.partial_sums, partial_index, row)


@_inlined_once
def _sum_rows_by_site(packed: Any, tile: int, codes: np.ndarray, local: np.ndarray) -> None:
    """The same for a tile with few neighbours, where a loop for each lane would mostly mispredict its end."""
    row = _load_row(packed.fields, tile * ROW_SIZE)
    for lane in range(LANES):
        _store_row(local, lane * ROW_SIZE, row)
    for word in range(packed.neighbours.shape[1]):
        bits = packed.neighbours[tile, word]
        while bits:
            other = 64 * word + trailing_zeros(bits)
            bits &= bits - 1
            first_row, column = packed.first_row[tile, np.uintp(other)], packed.narrow_columns[tile, np.uintp(other)]
            lanes = _compare_lanes(_load_vector(codes, other * LANES), _fill_vector(0))
            while lanes:
                lane = trailing_zeros(lanes) & (LANES - 1)
                lanes &= lanes - 1
                start, offset = lane * ROW_SIZE, (first_row + codes[np.uintp(other * LANES + lane)]) * packed.row_stride
                if column < 0:
                    row = _add_term_row(_load_row(local, start), _load_row(packed.table, offset), packed.step)
                    _store_row(local, start, row)
                else:
                    for index in range(column, column + 2 * LANES, LANES):
                        _accumulate_vector(
                            local, start + index, _load_vector(packed.table, offset + index), packed.step
                        )


@_inlined_once
def _apply_moves(
    packed: Any,
    call: Any,
    group: int,
    tile: int,
    tile_offset: int,
    moved: int,
    new_codes: np.ndarray,
    local: np.ndarray,
) -> None:
    """Give one site its `new_codes` in the lanes of `moved`, and update the totals and the tile's later sites."""
    codes, mutated, totals = call.codes[group], call.mutated[group], call.totals[group]
    site, width = tile * packed.tile_sites + tile_offset, (call.biases.shape[2] + 2) // 4 * 4
    word, bit, column = np.uintp(site >> 6), site & 63, tile_offset * width
    biases, first_row = call.biases[call.bias_of_group[group], np.uintp(site)], packed.first_row[tile, np.uintp(site)]
    start, stop = (0, column) if call.reverse else (column + width, packed.row_stride)
    start = start // LANES * LANES if start < stop and packed.neighbours[tile, word] >> bit & 1 else stop
    while moved:
        lane = trailing_zeros(moved) & (LANES - 1)
        moved &= moved - 1
        old, new = np.intp(codes[np.uintp(site * LANES + lane)]), np.intp(new_codes[lane])
        codes[np.uintp(site * LANES + lane)] = new
        mutated[word, lane] ^= np.int64((old == 0) | (new == 0)) << bit
        removed = np.float64(local[lane, np.uintp(column + old - (old != 0))] * np.float32(old != 0))
        totals[0, lane] += removed - local[lane, np.uintp(column + new - (new != 0))] * np.float32(new != 0)
        totals[1, lane] += np.float64(biases[np.uintp(new)]) - biases[np.uintp(old)]
        # Row 0 of the table is all zeros, and represents the reference state.
        old_row = (old != 0) * (first_row + old) * packed.row_stride
        new_row = (new != 0) * (first_row + new) * packed.row_stride
        for index in range(0, ROW_SIZE, LANES):
            if start <= index < stop:
                terms = _load_vector(packed.table, new_row + index) - _load_vector(packed.table, old_row + index)
                _accumulate_vector(local, lane * ROW_SIZE + index, terms, packed.step)


@_inlined_once
def _sweep_tile(
    packed: Any, call: Any, group: int, first_group: int, step: int, tile: int, local: np.ndarray, weights: np.ndarray
) -> None:
    """Update one tile of one group, whose fields are in `local`.

    Step 0 moves from the reference sequence to the initial states, which gives their energies for half a sweep's rows.
    """
    biases, used_codes = call.biases[call.bias_of_group[group]], call.used_codes[first_group]
    length, states = biases.shape
    start = tile * packed.tile_sites
    size = min(packed.tile_sites, length - start)
    for site_step in range(size):
        tile_offset = size - 1 - site_step if call.reverse else site_step
        site, column = start + tile_offset, tile_offset * ((states + 2) // 4 * 4)
        old = _load_vector(call.codes[group], site * LANES)
        if step == 0:
            new = _load_vector(call.initial_codes[group], site * LANES)
        else:
            first, second = _draw_uniforms(call.seeds, group * LANES, step * length + site)
            scale, strength = _fill_vector(call.scales[step - 1]), _fill_vector(call.strengths[step - 1])
            site_biases = biases[np.uintp(site)]
            new = _draw_codes(local, column, site_biases, scale, strength, call.sampler, old, first, second, weights)
        used_codes[np.uintp(site)] = used_codes[np.uintp(site)] * (group != first_group) | _collect_bits(new)
        moved = _compare_lanes(old, new) & ((1 << call.lane_counts[group]) - 1)
        if moved:
            _store_vector(weights, 0, new)
            _apply_moves(packed, call, group, tile, tile_offset, moved, weights[0], local)


@_inlined_once
def _load_group(call: Any, group: int) -> None:
    for lane in range(call.lane_counts[group]):
        chain = call.chain_of_lane[group, lane]
        for site in range(len(call.reference)):
            code = _swap_code(call.initial_states[chain, site], call.reference[site])
            call.initial_codes[group, site * LANES + lane] = code
            call.totals[group, 1, lane] += call.biases[call.bias_of_group[group], site, 0]


@_inlined_once
def _store_group(call: Any, group: int) -> None:
    for lane in range(call.lane_counts[group]):
        chain = call.chain_of_lane[group, lane]
        for site in range(len(call.reference)):
            call.final_states[chain, site] = _swap_code(call.codes[group, site * LANES + lane], call.reference[site])


@_inlined
def _swap_code(state: int, reference: int) -> int:
    return state ^ reference * ((state == reference) | (state == 0))


@_inlined
def _locate_stage(packed: Any, stage: int, reverse: bool) -> tuple[int, int, int]:
    """Return the sweep, the tile and the block."""
    tile_stage, block = divmod(stage, len(packed.block_masks))
    step, tile_step = divmod(tile_stage, len(packed.fields))
    return step, len(packed.fields) - 1 - tile_step if reverse else tile_step, block


@njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
def run_stages(
    packed: Any,
    call: Any,
    first_group: int,
    group_count: int,
    counters: np.ndarray,
    cursor: np.ndarray,
    local: np.ndarray,
    weights: np.ndarray,
    row_offsets: np.ndarray,
) -> bool:
    """Work on a range of the groups of a `SweepCall`, alone or with other threads that share `counters`.

    A stage is one block of one sweep. A thread claims the next stage and runs it for each group in turn, as soon as
    that group has passed the previous stage. A block's rows are thus reused by all the groups, however many threads
    there are, and the result does not depend on the timing. `counters[0, 0]` is the next unclaimed stage. The other
    rows are a ring, one longer than the thread count, that holds each running stage's progress in units of groups.

    Returns False, with the stage and group to resume from in `cursor` (initially −1), if the wait for another thread is
    long enough that the caller should sleep. `local`, `weights` and `row_offsets` are scratch space. If the last is
    empty, nothing is prefetched.
    """
    block_count, ring_size, line = len(packed.block_masks), len(counters) - 1, counters.shape[1]
    sweep_stage_count = len(packed.fields) * block_count
    stage_count = (len(call.scales) + 1) * sweep_stage_count
    stage, next_group = cursor[0], cursor[1]
    while True:
        if stage < 0:
            stage, next_group = _increment_atomically(counters, 0), 0
        if stage >= stage_count:
            return True
        step, tile, block = _locate_stage(packed, stage, call.reverse)
        _, next_tile, next_block = _locate_stage(packed, stage + ring_size - 1, call.reverse)  # usually this thread's
        row_count = 0
        if len(row_offsets):
            row_count = _list_used_rows(packed, call.used_codes[first_group], next_tile, next_block, row_offsets)
        own_counter, previous_counter = (1 + stage % ring_size) * line, (1 + (stage - 1) % ring_size) * line
        ready_count = 0 if stage else group_count
        for index in range(next_group, group_count):
            poll_count = 0
            while index >= ready_count:
                if poll_count == _MAX_POLL_COUNT:
                    cursor[0], cursor[1] = stage, index
                    return False
                ready_count = _load_atomically(counters, previous_counter) - (stage - 1) * group_count
                poll_count += 1
            group = first_group + index
            if stage == 0:
                _load_group(call, group)
            if packed.neighbour_counts[tile] > MAX_SPARSE_NEIGHBOURS:
                prefetched = row_offsets[row_count * index // group_count : row_count * (index + 1) // group_count]
                _sum_rows_by_lane(packed, call, group, tile, block, prefetched, local)
            elif block == block_count - 1:
                _sum_rows_by_site(packed, tile, call.codes[group], local)
            if block == block_count - 1:
                _sweep_tile(packed, call, group, first_group, step, tile, local, weights)
            if stage == (step + 1) * sweep_stage_count - 1:
                for lane in range(call.lane_counts[group]):
                    chain = call.chain_of_lane[group, lane]
                    call.readings[0, step, chain] = call.totals[group, 0, lane] + packed.reference_energy
                    call.readings[1, step, chain] = call.totals[group, 1, lane]
            if stage == stage_count - 1:
                _store_group(call, group)
            _store_atomically(counters, own_counter, stage * group_count + index + 1)
        stage = -1
