// Picks the ranks at which a view's pieces go back to an earlier lane.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::draw::owner_lanes::lane_at

fn key_of(rank: u32) -> u32 {
    return select(CULLED, 1u, lane_at(rank) < lane_at(max(rank, 1u) - 1u));
}
