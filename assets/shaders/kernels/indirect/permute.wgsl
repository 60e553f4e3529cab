// Puts elements and values of any size in the order of sorted indices, a word for each thread.

#import bevy_gpu_sort::kernels::request::element_count
#import bevy_gpu_sort::workgroup::thread::THREADS

const ELEMENT_WORDS: u32 = #{ELEMENT_WORDS}u;
const VALUE_WORDS: u32 = #{VALUE_WORDS}u;

@group(0) @binding(2) var<storage, read> order: array<u32>;
#ifdef MOVE_KEYS
@group(0) @binding(3) var<storage, read> saved_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> keys: array<u32>;
#endif
#ifdef READ_VALUES
@group(0) @binding(5) var<storage, read> saved_values: array<u32>;
@group(0) @binding(6) var<storage, read_write> values: array<u32>;
#endif

fn source_of(word: u32, words_each: u32) -> u32 {
    return order[word / words_each] * words_each + word % words_each;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) workgroups: vec3<u32>) {
    let count = element_count();
    let threads = workgroups.x * THREADS;
#ifdef MOVE_KEYS
    for (var word = id.x; word < count * ELEMENT_WORDS; word += threads) {
        keys[word] = saved_keys[source_of(word, ELEMENT_WORDS)];
    }
#endif
#ifdef READ_VALUES
    for (var word = id.x; word < count * VALUE_WORDS; word += threads) {
        values[word] = saved_values[source_of(word, VALUE_WORDS)];
    }
#endif
}
