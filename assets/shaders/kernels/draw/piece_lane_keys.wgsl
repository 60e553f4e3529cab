// Picks the pieces that are drawn out of a view's order, with their lane as key.

#import bevy_gpu_sort::common::key::CULLED
#import bevy_gpu_sort::kernels::draw::owner_lanes::lane_at

fn key_of(rank: u32) -> u32 {
    return lane_at(rank);
}
