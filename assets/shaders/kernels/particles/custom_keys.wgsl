// Asks the user's function for the keys of one emitter's live particles in one view.

#import bevy_gpu_sort::common::key::{CULLED, encode_float}
#import bevy_gpu_sort::user::{SortView, UserElement, user_particle_key}
#import bevy_gpu_sort::workgroup::thread::THREADS

struct Job {
    view: SortView,
    first_particle: u32,
    first_id: u32,
    capacity: u32,
    flip: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> particles: array<UserElement>;
@group(0) @binding(2) var<storage, read> owners: array<u32>;
@group(0) @binding(3) var<storage, read_write> custom_keys: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let index = id.y * workgroups.x * THREADS + id.x;
    if index < job.capacity && owners[job.first_id + index] != 0u {
        let key = user_particle_key(particles[job.first_particle + index], job.view);
        custom_keys[job.first_id + index] = select(CULLED, encode_float(bitcast<u32>(key.value), job.flip), key.keep);
    }
}
