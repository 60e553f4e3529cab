// Asks the user's function for the keys of a batch of emitters' live particles in one view.

#import bevy_gpu_sort::common::key::{CULLED, encode_float}
#import bevy_gpu_sort::user::{SortView, UserElement, user_particle_key}
#import bevy_gpu_sort::workgroup::thread::THREADS

alias Input = UserElement;

struct Camera {
    clip_from_world: mat4x4<f32>,
    position: vec3<f32>,
    forward: vec3<f32>,
}

@group(0) @binding(2) var<uniform> camera: Camera;
@group(0) @binding(3) var<storage, read> transforms: array<mat4x4<f32>>;
@group(0) @binding(4) var<storage, read> owners: array<u32>;
@group(0) @binding(5) var<storage, read_write> custom_keys: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let number = workgroup.y * workgroups.x + workgroup.x;
    let emitter = emitter_of(number);
    let index = (number - emitter.first_workgroup) * THREADS + thread;
    if index < emitter.capacity && owners[emitter.first_id + index] != 0u {
        let particle = read_input(input_of(emitter, PARTICLES), emitter.first_word / emitter.stride + index);
        let key = user_particle_key(particle, SortView(transforms[emitter.number], camera.clip_from_world, camera.position, camera.forward));
        custom_keys[emitter.first_id + index] = select(CULLED, encode_float(bitcast<u32>(key.value), emitter.flip), key.keep);
    }
}
