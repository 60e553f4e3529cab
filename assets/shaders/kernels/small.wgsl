// The whole sort in one workgroup.

#import bevy_gpu_sort::kernels::in_place::sort_in_place
#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::{Invocation, THREADS, enter}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    enter(invocation);
    sort_in_place(element_count());
}
