// Times CUB's sorts for the benchmarks' option `--cub PROGRAM`.
// Build: nvcc -O3 -std=c++17 -arch=native benches/cub.cu -o PROGRAM
//
// Each line of input is a request: FRAMES COUNT BITS HAS_VALUES OFFSETS FILE. The file holds the
// frames' keys, which are 64 bits wide if BITS is over 32, and then that many offsets of segments.
// Each reply is a line of NAME=MICROSECONDS for one sort, out of all frames sorted back to back.
// Values are indices, made ahead and not timed.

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

template <class Key>
struct MaskedLess {
    Key mask;
    __host__ __device__ bool operator()(Key a, Key b) const { return (a & mask) < (b & mask); }
};

// The segmented sort waits for the GPU as it goes, so it cannot be captured in a graph.
enum class Launch { Graph, Stream };

// `sort(scratch, scratch_size, frame, stream)` is a CUB call.
template <class Sort>
static float microseconds(int frames, Launch launch, Sort sort) {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    size_t scratch_size = 0;
    check(sort(nullptr, scratch_size, 0, stream));
    thrust::device_vector<char> scratch(scratch_size + 1);
    check(cudaDeviceSynchronize());

    auto sort_all = [&] {
        for (int frame = 0; frame < frames; frame++) check(sort(scratch.data().get(), scratch_size, frame, stream));
    };
    cudaGraphExec_t runnable = nullptr;
    if (launch == Launch::Graph) {
        cudaGraph_t graph;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        sort_all();
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&runnable, graph));
        check(cudaGraphDestroy(graph));
    }
    auto run = [&] { runnable ? check(cudaGraphLaunch(runnable, stream)) : sort_all(); };

    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    std::vector<float> times(9);
    for (float& time : times) {
        // The untimed run keeps the GPU busy while the timed one is being queued.
        run();
        check(cudaEventRecord(start, stream));
        run();
        check(cudaEventRecord(end, stream));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }
    if (runnable) check(cudaGraphExecDestroy(runnable));
    check(cudaStreamDestroy(stream));
    std::sort(times.begin(), times.end());
    return times[times.size() / 2] * 1000 / frames;
}

struct Request {
    int frames, count, bits, has_values, offsets;
    std::string path;
};

template <class T>
static thrust::host_vector<T> read(std::ifstream& file, size_t length) {
    thrust::host_vector<T> items(length);
    require(bool(file.read((char*)items.data(), length * sizeof(T))), "short file");
    return items;
}

template <class Key>
static void answer(const Request& request) {
    int frames = request.frames, count = request.count, bits = request.bits, has_values = request.has_values;
    std::ifstream file(request.path, std::ios::binary);
    auto input = read<Key>(file, size_t(frames) * count);
    auto bounds = read<uint32_t>(file, request.offsets);
    thrust::device_vector<Key> keys = input, keys_out(count);
    Words offsets = bounds, indices(count), values_out(count);
    thrust::sequence(indices.begin(), indices.end());
    Key *in = keys.data().get(), *out = keys_out.data().get();
    uint32_t *values = indices.data().get(), *moved = values_out.data().get(), *starts = offsets.data().get();
    MaskedLess<Key> less{~Key(0) >> (8 * sizeof(Key) - bits)};
    if (bounds.empty()) bounds = std::vector<uint32_t>{0, uint32_t(count)};

    auto report = [&](const char* name, Launch launch, auto sort) {
        std::cout << name << "=" << microseconds(frames, launch, sort) << " ";
        thrust::host_vector<Key> sorted = keys_out;
        thrust::host_vector<uint32_t> order = values_out;
        for (size_t end = 1; end < bounds.size(); end++)
            require(std::is_sorted(sorted.begin() + bounds[end - 1], sorted.begin() + bounds[end], less), "keys out of order");
        for (int place = 0; has_values && place < count; place++)
            require(input[size_t(frames - 1) * count + order[place]] == sorted[place], "wrong value");
    };
    if constexpr (sizeof(Key) == 4) {
        if (request.offsets > 0)
            return report("cub-segmented", Launch::Stream, [&](void* scratch, size_t& size, size_t frame, cudaStream_t stream) {
                return cub::DeviceSegmentedSort::SortPairs(scratch, size, in + frame * count, out, values, moved, count,
                                                           request.offsets - 1, starts, starts + 1, stream);
            });
    }
    report("cub-radix", Launch::Graph, [&](void* scratch, size_t& size, size_t frame, cudaStream_t stream) {
        Key* from = in + frame * count;
        return has_values ? cub::DeviceRadixSort::SortPairs(scratch, size, from, out, values, moved, count, 0, bits, stream)
                          : cub::DeviceRadixSort::SortKeys(scratch, size, from, out, count, 0, bits, stream);
    });
    if constexpr (sizeof(Key) == 4)
        report("cub-merge", Launch::Graph, [&](void* scratch, size_t& size, size_t frame, cudaStream_t stream) {
            Key* from = in + frame * count;
            return has_values ? cub::DeviceMergeSort::SortPairsCopy(scratch, size, from, values, out, moved, count, less, stream)
                              : cub::DeviceMergeSort::SortKeysCopy(scratch, size, from, out, count, less, stream);
        });
}

int main() {
    Request request;
    while (std::cin >> request.frames >> request.count >> request.bits >> request.has_values >> request.offsets >> std::ws
           && std::getline(std::cin, request.path)) {
        request.bits > 32 ? answer<uint64_t>(request) : answer<uint32_t>(request);
        std::cout << std::endl;
    }
}
