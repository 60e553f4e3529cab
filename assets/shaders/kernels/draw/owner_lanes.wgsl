// Which lane each of a view's sorted pieces is in.
#define_import_path bevy_gpu_sort::kernels::draw::owner_lanes

#import bevy_gpu_sort::kernels::draw::order::{order_args, order_ids}

@group(0) @binding(0) var<storage, read> owners: array<u32>;
@group(0) @binding(1) var<storage, read> owner_lanes: array<u32>;

// Counts from 1. It is 0 for a piece that is not drawn, and past the end.
fn lane_at(rank: u32) -> u32 {
    return select(0u, owner_lanes[owners[order_ids[rank]]], rank < order_args.y);
}
