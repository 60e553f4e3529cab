// Times CUB's sorts for `cargo bench --bench sort -- --cub PROGRAM`.
// Build: nvcc -O3 -std=c++17 -arch=native benches/cub.cu -o PROGRAM
//
// Each line of input is a request: FRAMES COUNT BITS HAS_VALUES FILE, where the file holds the
// frames' 32-bit keys. Each reply is a line of NAME=MICROSECONDS for one sort, from a CUDA graph
// that sorts all frames back to back. Values are indices, made ahead and not timed.

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sequence.h>

using Words = thrust::device_vector<uint32_t>;

static void require(bool holds, const char* what) {
    if (!holds) {
        std::cerr << "cub: " << what << "\n";
        std::exit(1);
    }
}

static void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }

struct MaskedLess {
    uint32_t mask;
    __host__ __device__ bool operator()(uint32_t a, uint32_t b) const { return (a & mask) < (b & mask); }
};

// `sort(scratch, scratch_size, frame, stream)` is a CUB call.
template <class Sort>
static float microseconds(int frames, Sort sort) {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    size_t scratch_size = 0;
    check(sort(nullptr, scratch_size, 0, stream));
    thrust::device_vector<char> scratch(scratch_size + 1);
    check(cudaDeviceSynchronize());

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int frame = 0; frame < frames; frame++) check(sort(scratch.data().get(), scratch_size, frame, stream));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&runnable, graph));

    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    std::vector<float> times(9);
    for (float& time : times) {
        // The untimed launch keeps the GPU busy while the timed one is being queued.
        check(cudaGraphLaunch(runnable, stream));
        check(cudaEventRecord(start, stream));
        check(cudaGraphLaunch(runnable, stream));
        check(cudaEventRecord(end, stream));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }
    check(cudaGraphExecDestroy(runnable));
    check(cudaGraphDestroy(graph));
    check(cudaStreamDestroy(stream));
    std::sort(times.begin(), times.end());
    return times[times.size() / 2] * 1000 / frames;
}

int main() {
    int frames, count, bits, has_values;
    std::string path;
    while (std::cin >> frames >> count >> bits >> has_values >> std::ws && std::getline(std::cin, path)) {
        thrust::host_vector<uint32_t> input(size_t(frames) * count);
        require(bool(std::ifstream(path, std::ios::binary).read((char*)input.data(), input.size() * 4)), "short file");
        Words keys = input, indices(count), keys_out(count), values_out(count);
        thrust::sequence(indices.begin(), indices.end());
        uint32_t *in = keys.data().get(), *values = indices.data().get();
        uint32_t *out = keys_out.data().get(), *moved = values_out.data().get();
        MaskedLess less{~0u >> (32 - bits)};

        auto report = [&](const char* name, auto sort) {
            std::cout << name << "=" << microseconds(frames, sort) << " ";
            thrust::host_vector<uint32_t> sorted = keys_out, order = values_out;
            require(std::is_sorted(sorted.begin(), sorted.end(), less), "keys out of order");
            for (int place = 0; has_values && place < count; place++)
                require(input[size_t(frames - 1) * count + order[place]] == sorted[place], "wrong value");
        };
        report("cub-radix", [&](void* scratch, size_t& size, size_t frame, cudaStream_t stream) {
            uint32_t* from = in + frame * count;
            return has_values ? cub::DeviceRadixSort::SortPairs(scratch, size, from, out, values, moved, count, 0, bits, stream)
                              : cub::DeviceRadixSort::SortKeys(scratch, size, from, out, count, 0, bits, stream);
        });
        report("cub-merge", [&](void* scratch, size_t& size, size_t frame, cudaStream_t stream) {
            uint32_t* from = in + frame * count;
            return has_values ? cub::DeviceMergeSort::SortPairsCopy(scratch, size, from, values, out, moved, count, less, stream)
                              : cub::DeviceMergeSort::SortKeysCopy(scratch, size, from, out, count, less, stream);
        });
        std::cout << std::endl;
    }
}
