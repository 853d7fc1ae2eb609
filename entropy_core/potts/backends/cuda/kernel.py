"""The sweep on a GPU, with the device functions that it is written in (numba's cache needs them in one file).

One warp runs one chain, on the tables of `packing`. For each tile it sums the local fields afresh, so that no rounding
error accumulates, and each lane holds four of them. All the tile's sites then draw at once. The first site that changes
is committed, and the later sites draw again, with the same random numbers, in the fields that it leaves. That is
exactly a sequential sweep, in one round for each change. The random numbers and rules are those of the CPU kernel.

Numba widens integer arithmetic to 64 bits, which takes a GPU two instructions: hence the casts to uint32.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cuda, types
from numba.extending import intrinsic, overload
from numpy import float32, float64, int32, uint32, uint64

from entropy_core.potts.backends.base import GIBBS, MAX_ACCEPTANCE, METROPOLIS

WARP_SIZE = 32
ROW_SIZE = 4 * WARP_SIZE
MAX_BLOCK_WARPS = 32
QUEUE_SIZE = 112
"""The row indices that a warp collects in shared memory before it loads the rows."""

_ROWS_PER_STEP = 8
_MAX_REGISTERS = 2**16 // (MAX_BLOCK_WARPS * WARP_SIZE)
_ALL_LANES = 0xFFFFFFFF
_PADDING_LOGIT = -1e30

_device_function = cuda.jit(device=True)


def _load_quad(array: Any, row: Any, column: Any) -> Any:
    """Return the four elements from `ROW_SIZE * row + 4 * column`. This body is the simulator's."""
    start = ROW_SIZE * int(row) + 4 * int(column)
    return array[start], array[start + 1], array[start + 2], array[start + 3]


def _compute_exp(exponent: Any) -> Any:
    """This body is the simulator's."""
    return np.exp(exponent)


@intrinsic
def _emit_quad_load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        quad_type, word, address = ir.VectorType(context.get_data_type(array.dtype), 4), ir.IntType(32), ir.IntType(64)
        start = builder.bitcast(context.make_array(array)(context, builder, args[0]).data, quad_type.as_pointer())
        pointer = builder.gep(start, [builder.zext(args[2], address)])
        pointer = builder.gep(pointer, [builder.mul(builder.zext(args[1], address), address(WARP_SIZE))])
        quad = builder.load(pointer, align=16)
        elements = [builder.extract_element(quad, word(index)) for index in range(4)]
        return context.make_tuple(builder, signature.return_type, elements)

    return types.UniTuple(array.dtype, 4)(array, types.uint32, types.uint32), emit_ir


@intrinsic
def _emit_exp(_: Any, exponent: Any) -> Any:
    def emit_ir(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real = ir.FloatType()
        exp2 = ir.InlineAsm(ir.FunctionType(real, [real]), "ex2.approx.ftz.f32 $0, $1;", "=f,f")
        return builder.call(exp2, [builder.fmul(args[0], real(math.log2(math.e)))])

    return types.float32(types.float32), emit_ir


@overload(_load_quad, strict=False)
def _compile_quad_load(array: Any, row: Any, column: Any) -> Any:
    return lambda array, row, column: _emit_quad_load(array, row, column)


@overload(_compute_exp, strict=False)
def _compile_exp(exponent: Any) -> Any:
    return lambda exponent: _emit_exp(exponent)


@_device_function
def _add_quads(a: Any, b: Any) -> Any:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@_device_function
def _sum_four_rows(table: Any, rows: Any, lane: Any) -> Any:
    first = _add_quads(_load_quad(table, rows[0], lane), _load_quad(table, rows[1], lane))
    return _add_quads(first, _add_quads(_load_quad(table, rows[2], lane), _load_quad(table, rows[3], lane)))


@_device_function
def _add_couplings(
    local: Any, table: Any, linked_sites: Any, links: Any, codes: Any, queues: Any, state_count: int
) -> Any:
    """Add to `local` the row of each site in the range `links` of `linked_sites` whose code is not 0."""
    lane, queue = uint32(cuda.threadIdx.x), uint32(uint32(cuda.threadIdx.y) * uint32(QUEUE_SIZE))
    lower_lanes = uint32((uint32(1) << lane) - uint32(1))
    first, stop, end = links[0], links[1], queue
    site = linked_sites[uint32(first + lane)]
    while first < stop:
        link, first = uint32(first + lane), uint32(first + uint32(WARP_SIZE))
        code = uint32(codes[site]) if link < stop else uint32(0)
        site = linked_sites[uint32(first + lane)]  # loaded early, to hide its latency
        mutated_lanes = uint32(cuda.ballot_sync(_ALL_LANES, code != 0))
        if code:
            queues[uint32(end + cuda.popc(uint32(mutated_lanes & lower_lanes)))] = link * uint32(state_count - 1) + code
        end = uint32(end + cuda.popc(mutated_lanes))
        if first >= stop or uint32(end - queue) > uint32(QUEUE_SIZE - WARP_SIZE - _ROWS_PER_STEP):
            if lane < uint32(_ROWS_PER_STEP):
                queues[uint32(end + lane)] = 0  # row 0 is all zeros
            cuda.syncwarp(_ALL_LANES)
            position = queue
            while position < end:
                quad = uint32(position >> uint32(2))
                rows = _load_quad(queues, uint32(0), quad)
                more_rows = _load_quad(queues, uint32(0), uint32(quad + uint32(1)))
                total = _add_quads(_sum_four_rows(table, rows, lane), _sum_four_rows(table, more_rows, lane))
                local, position = _add_quads(local, total), uint32(position + uint32(_ROWS_PER_STEP))
            cuda.syncwarp(_ALL_LANES)
            end = queue
    return local


@_device_function
def _draw_uniforms(seed: Any, counter: Any) -> Any:
    """Return two numbers in (0, 1): output `counter` of the SplitMix64 stream of `seed`."""
    bits = seed + uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> uint64(31))
    first, second = uint32(bits >> uint64(40) | uint64(1)), uint32(bits >> uint64(8) & uint64(2**24 - 1) | uint64(1))
    return float32(first) * float32(2.0**-24), float32(second) * float32(2.0**-24)


@_device_function
def _select_element(quad: Any, first_code: Any, code: Any) -> Any:
    """Return the element for `code` of a lane's quad, or 0 if the lane does not hold that code."""
    index, value = uint32(code - first_code), float32(0)
    value = quad[0] if index == uint32(0) else value
    value = quad[1] if index == uint32(1) else value
    value = quad[2] if index == uint32(2) else value
    return quad[3] if index == uint32(3) else value


@_device_function
def _fetch_element(reference_value: Any, quad: Any, first_lane: Any, first_code: Any, code: Any) -> Any:
    """Return the value for `code` from whichever of the site's lanes holds it."""
    source = uint32(first_lane + (uint32(max(code, uint32(1)) - uint32(1)) >> uint32(2)))
    value = cuda.shfl_sync(_ALL_LANES, _select_element(quad, first_code, code), source)
    return value if code else reference_value


@_device_function
def _draw_metropolis(
    reference_logit: Any, logits: Any, old: Any, uniforms: Any, first_lane: Any, first_code: Any, state_count: int
) -> Any:
    proposed = min(uint32(uniforms[0] * float32(state_count)), uint32(state_count - 1))
    old_logit = _fetch_element(reference_logit, logits, first_lane, first_code, old)
    new_logit = _fetch_element(reference_logit, logits, first_lane, first_code, proposed)
    return proposed if uniforms[1] < _compute_exp(min(new_logit - old_logit, float32(0))) else old


@_device_function
def _draw_gibbs(
    reference_logit: Any,
    logits: Any,
    old: Any,
    uniforms: Any,
    first_lane: Any,
    first_code: Any,
    site_lanes: int,
    is_metropolized: bool,
) -> Any:
    """Return the new code in the lane that holds it, and `old` in the site's other lanes."""
    lane_maximum, maximum = max(max(logits[0], logits[1]), max(logits[2], logits[3])), reference_logit
    for part in range(site_lanes):
        maximum = max(maximum, _broadcast_value(lane_maximum, first_lane, part, site_lanes))
    reference_weight, old_weight = _compute_exp(reference_logit - maximum), float32(0)
    a, b = _compute_exp(logits[0] - maximum), _compute_exp(logits[1] - maximum)
    c, d = _compute_exp(logits[2] - maximum), _compute_exp(logits[3] - maximum)
    if is_metropolized:  # Liu (1996): propose among the other states, by their weights
        old_weight = _fetch_element(reference_weight, (a, b, c, d), first_lane, first_code, old)
        index, reference_weight = uint32(old - first_code), reference_weight if old else float32(0)
        a, b = float32(0) if index == uint32(0) else a, float32(0) if index == uint32(1) else b
        c, d = float32(0) if index == uint32(2) else c, float32(0) if index == uint32(3) else d

    # Every lane adds in the same order, so a state of weight 0 gets an interval of exactly no length.
    lane_total, total, below = a + b + c + d, reference_weight, reference_weight
    for part in range(site_lanes):
        below = total if first_code == uint32(4 * part + 1) else below
        total += _broadcast_value(lane_total, first_lane, part, site_lanes)
    threshold = uniforms[0] * total
    passed = (
        uint32(below + a < threshold) + uint32(below + (a + b) < threshold) + uint32(below + (a + b + c) < threshold)
    )
    new = uint32(first_code + passed) if (below < threshold) & (threshold <= below + lane_total) else old
    new = uint32(0) if threshold <= reference_weight else new
    if is_metropolized:
        new_weight = _select_element((a, b, c, d), first_code, new) if new else reference_weight
        if not uniforms[1] * max(total - new_weight + old_weight, total) < total * float32(MAX_ACCEPTANCE):
            new = old
    return new


@_device_function
def _broadcast_value(value: Any, first_lane: Any, part: int, site_lanes: int) -> Any:
    """Return `value` of the site's lane number `part`."""
    return value if site_lanes == 1 else cuda.shfl_sync(_ALL_LANES, value, uint32(first_lane + uint32(part)))


@_device_function
def _sum_lanes(value: Any) -> Any:
    for exponent in range(5):
        value += cuda.shfl_xor_sync(_ALL_LANES, value, 1 << exponent)
    return value


@_device_function
def _get_bias_logit(biases: Any, site_start: Any, code: Any, strength: Any, state_count: int) -> Any:
    if state_count % 4 == 1 or code < uint32(state_count):
        return strength * biases[site_start + uint64(code)]
    return float32(_PADDING_LOGIT)


@_device_function
def _get_bias_logits(biases: Any, site_start: Any, first_code: Any, strength: Any, state_count: int) -> Any:
    """Return the bias terms of code 0, and of the lane's four codes."""
    return strength * biases[site_start], (
        _get_bias_logit(biases, site_start, first_code, strength, state_count),
        _get_bias_logit(biases, site_start, uint32(first_code + uint32(1)), strength, state_count),
        _get_bias_logit(biases, site_start, uint32(first_code + uint32(2)), strength, state_count),
        _get_bias_logit(biases, site_start, uint32(first_code + uint32(3)), strength, state_count),
    )


@_device_function
def _locate_lane(lane: Any, site_lanes: int) -> Any:
    """Return the offset of the lane's site in its tile, that site's first lane, and the lane's first code."""
    tile_offset = uint32(lane // uint32(site_lanes))
    first_lane = uint32(tile_offset * uint32(site_lanes))
    return tile_offset, first_lane, uint32(uint32(4) * uint32(lane - first_lane) + uint32(1))


@_device_function
def _draw_tile(
    table: Any, own_link: Any, local: Any, site_inputs: Any, scale: Any, reverse: bool, state_count: int, sampler: int
) -> Any:
    """Return the new code of the lane's site, and the lane's fields as they were when that site was drawn."""
    old, is_pending, (reference_logit, offsets), uniforms = site_inputs
    lane, site_lanes, new = uint32(cuda.threadIdx.x), (state_count + 2) // 4, old
    tile_offset, first_lane, first_code = _locate_lane(lane, site_lanes)
    while True:
        logits = _add_quads(offsets, (scale * local[0], scale * local[1], scale * local[2], scale * local[3]))
        if sampler == METROPOLIS:
            drawn = _draw_metropolis(reference_logit, logits, old, uniforms, first_lane, first_code, state_count)
        else:
            drawn = _draw_gibbs(
                reference_logit, logits, old, uniforms, first_lane, first_code, site_lanes, sampler != GIBBS
            )
        moving_lanes = uint32(cuda.ballot_sync(_ALL_LANES, is_pending & (drawn != old)))
        if not moving_lanes:
            break
        source = uint32(31 - cuda.clz(moving_lanes) if reverse else cuda.ffs(moving_lanes) - 1)
        moved_offset = uint32(source // uint32(site_lanes))
        move = uint32(cuda.shfl_sync(_ALL_LANES, int32(drawn * uint32(256) + old), source))
        after, before = uint32(move >> uint32(8)), uint32(move & uint32(255))
        if tile_offset == moved_offset:
            new = after
        is_pending &= tile_offset < moved_offset if reverse else tile_offset > moved_offset
        if not cuda.ballot_sync(_ALL_LANES, is_pending):
            break
        if is_pending:
            first_row = uint32(uint32(own_link + moved_offset) * uint32(state_count - 1))
            a = _load_quad(table, uint32(first_row + after) if after else uint32(0), lane)
            b = _load_quad(table, uint32(first_row + before) if before else uint32(0), lane)
            local = _add_quads(local, (a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]))
    return new, local


@cache
def build_sweep_kernel(state_count: int, sampler: int) -> Any:
    """Return the kernel for blocks of (`WARP_SIZE`, chains) threads, with `get_shared_bytes` for each chain."""
    site_lanes = (state_count + 2) // 4
    tile_sites = WARP_SIZE // site_lanes

    def run_sweep_kernel(
        table: Any,
        fields: Any,
        tile_links: Any,
        linked_sites: Any,
        state_of_code: Any,
        reference_energy: float,
        states: Any,
        seeds: Any,
        biases: Any,
        bias_indices: Any,
        schedule: Any,
        readings: Any,
        reverse: bool,
    ) -> None:
        """Sweep `states` in place, once for each (scale, strength) in `schedule`.

        The first six arguments are a `PackedParameters`. `biases` is flat, by (bias, site, code), and `readings` is
        (energy or affinity, sweep + 1, chain).
        """
        queues = cuda.shared.array(0, types.uint32)
        shared_bytes = cuda.shared.array(0, types.uint8)
        lane, warp, warp_count = uint32(cuda.threadIdx.x), uint32(cuda.threadIdx.y), uint32(cuda.blockDim.y)
        chain, length = uint32(uint32(cuda.blockIdx.x) * warp_count + warp), uint32(states.shape[1])
        if chain >= states.shape[0]:
            return
        codes = shared_bytes[uint32(warp_count * uint32(4 * QUEUE_SIZE) + warp * length) :]
        for index in range(lane, length, WARP_SIZE):
            codes[index] = state_of_code[index, states[chain, index]]  # the permutation is its own inverse

        tile_offset, first_lane, first_code = _locate_lane(lane, site_lanes)
        tile_count, step = uint32(tile_links.shape[0]), uint32(0)
        energy = affinity = float64(0)
        while step < uint32(readings.shape[1]):  # step 0 only reads the first energies
            tile_step = uint32(0)
            while tile_step < tile_count:
                tile = uint32(tile_count - uint32(1) - tile_step) if reverse else tile_step
                tile_step = uint32(tile_step + uint32(1))
                cuda.syncthreads()  # also, chains that stay on the same tile share its rows in the L1 cache
                links = tile_links[tile, 0], tile_links[tile, 1]
                local = _add_couplings(
                    _load_quad(fields, tile, lane), table, linked_sites, links, codes, queues, state_count
                )
                site = uint32(tile * uint32(tile_sites) + tile_offset)
                is_active = (tile_offset < uint32(tile_sites)) & (site < length)
                site = min(site, uint32(length - uint32(1)))
                old = uint32(codes[site])
                site_start = uint64(uint32(bias_indices[chain] * length + site)) * uint64(state_count)
                if step == uint32(0):
                    if is_active:
                        energy -= 0.5 * float64(_select_element(local, first_code, old))
                        energy -= 0.5 * float64(_select_element(_load_quad(fields, tile, lane), first_code, old))
                        if lane == first_lane:
                            affinity += float64(biases[site_start + uint64(old)])
                    continue

                scale, strength = schedule[uint32(step - uint32(1)), 0], schedule[uint32(step - uint32(1)), 1]
                uniforms = _draw_uniforms(seeds[chain], uint64(step) * uint64(length) + uint64(site))
                bias_logits = _get_bias_logits(biases, site_start, first_code, strength, state_count)
                site_inputs = old, is_active, bias_logits, uniforms
                new, local = _draw_tile(
                    table, tile_links[tile, 2], local, site_inputs, scale, reverse, state_count, sampler
                )
                cuda.syncwarp(_ALL_LANES)
                if new != old:
                    energy += float64(_select_element(local, first_code, old))
                    energy -= float64(_select_element(local, first_code, new))
                    if lane == first_lane:
                        codes[site] = new
                        affinity += float64(biases[site_start + uint64(new)])
                        affinity -= float64(biases[site_start + uint64(old)])
            total_energy, total_affinity = _sum_lanes(energy), _sum_lanes(affinity)
            if lane == uint32(0):
                readings[0, step, chain], readings[1, step, chain] = total_energy + reference_energy, total_affinity
            step = uint32(step + uint32(1))

        cuda.syncwarp(_ALL_LANES)
        for index in range(lane, length, WARP_SIZE):
            states[chain, index] = state_of_code[index, codes[index]]

    # Each variant gets its own cache files, since concurrent processes can mix up the entries of a shared index.
    run_sweep_kernel.__qualname__ += f"_{state_count}_{sampler}"
    return cuda.jit(run_sweep_kernel, cache=True, max_registers=_MAX_REGISTERS)


def get_shared_bytes(length: int) -> int:
    """Return the shared memory of one chain: its queue of rows, and its codes."""
    return 4 * QUEUE_SIZE + length
