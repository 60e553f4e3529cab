// Divides each part of a view's pieces into rounds. `rounds.rs` says why.

#import bevy_gpu_sort::common::math::div_ceil
#import bevy_gpu_sort::kernels::draw::order::ranks_of
#import bevy_gpu_sort::workgroup::thread::THREADS

struct Params {
    parts: u32,
    // In each part.
    rounds: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> cuts: array<vec2<u32>>;
// The ranks at which the order goes back to an earlier lane.
@group(0) @binding(2) var<storage, read> turn_ranks: array<u32>;
@group(0) @binding(3) var<storage, read> turn_args: vec2<u32>;
// The first rank of each round, and then the end.
@group(0) @binding(4) var<storage, read_write> starts: array<u32>;
@group(0) @binding(5) var<storage, read_write> sliced_parts: atomic<u32>;

fn turns_before(rank: u32) -> u32 {
    var range = vec2(0u, turn_args.y);
    while range.x < range.y {
        let middle = range.x + (range.y - range.x) / 2u;
        range = select(vec2(range.x, middle), vec2(middle + 1u, range.y), turn_ranks[middle] < rank);
    }
    return range.x;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let part = id.x / params.rounds;
    let round = id.x % params.rounds;
    if part >= params.parts {
        return;
    }
    let ranks = ranks_of(cuts[part], cuts[part + 1u], 0u);
    let first_turn = turns_before(ranks.x + 1u);
    let turns = max(turns_before(ranks.y), first_turn) - first_turn;
    let is_sliced = turns >= params.rounds;
    if round == 0u {
        starts[id.x] = ranks.x;
        atomicAdd(&sliced_parts, u32(is_sliced));
    } else if is_sliced {
        starts[id.x] = min(ranks.x + round * div_ceil(ranks.y - ranks.x, params.rounds), ranks.y);
    } else {
        starts[id.x] = select(ranks.y, turn_ranks[first_turn + round - 1u], round <= turns);
    }
    if id.x + 1u == params.parts * params.rounds {
        starts[id.x + 1u] = ranks.y;
    }
}
