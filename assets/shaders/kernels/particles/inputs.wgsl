// The users' buffers that one dispatch reads. Dispatches wait for each other, so each takes as many
// as the device can bind. Few devices have arrays of buffers.
#define_import_path bevy_gpu_sort::kernels::particles::inputs

@group(0) @binding(10) var<storage, read> input_a: array<u32>;
@group(0) @binding(11) var<storage, read> input_b: array<u32>;
@group(0) @binding(12) var<storage, read> input_c: array<u32>;
@group(0) @binding(13) var<storage, read> input_d: array<u32>;
#ifdef MANY_INPUTS
@group(0) @binding(14) var<storage, read> input_e: array<u32>;
@group(0) @binding(15) var<storage, read> input_f: array<u32>;
@group(0) @binding(16) var<storage, read> input_g: array<u32>;
@group(0) @binding(17) var<storage, read> input_h: array<u32>;
@group(0) @binding(18) var<storage, read> input_i: array<u32>;
@group(0) @binding(19) var<storage, read> input_j: array<u32>;
@group(0) @binding(20) var<storage, read> input_k: array<u32>;
@group(0) @binding(21) var<storage, read> input_l: array<u32>;
@group(0) @binding(22) var<storage, read> input_m: array<u32>;
@group(0) @binding(23) var<storage, read> input_n: array<u32>;
@group(0) @binding(24) var<storage, read> input_o: array<u32>;
@group(0) @binding(25) var<storage, read> input_p: array<u32>;
#endif

fn input_word(input: u32, word: u32) -> u32 {
    switch input {
        default: { return input_a[word]; }
        case 1u: { return input_b[word]; }
        case 2u: { return input_c[word]; }
        case 3u: { return input_d[word]; }
#ifdef MANY_INPUTS
        case 4u: { return input_e[word]; }
        case 5u: { return input_f[word]; }
        case 6u: { return input_g[word]; }
        case 7u: { return input_h[word]; }
        case 8u: { return input_i[word]; }
        case 9u: { return input_j[word]; }
        case 10u: { return input_k[word]; }
        case 11u: { return input_l[word]; }
        case 12u: { return input_m[word]; }
        case 13u: { return input_n[word]; }
        case 14u: { return input_o[word]; }
        case 15u: { return input_p[word]; }
#endif
    }
}
