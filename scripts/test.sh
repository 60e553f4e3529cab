#!/usr/bin/env bash
# Runs all tests.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

cargo test --release

echo "The plugin again, at WebGPU's default limits."
GPU_SORT_BASELINE=1 cargo test --release --test plugin

echo "The plugin without compute shaders."
cargo test --release --test plugin -- --ignored without_compute_shaders

echo "A test that weighs the heap, by itself."
cargo test --release --test plugin -- --ignored take_little_memory

# lavapipe's subgroups are as wide as its vectors: 8 lanes above, and 4 and 16 here. Other drivers ignore this.
for bits in 128 512; do
    echo "The kernels again, with subgroups of $((bits / 32))."
    LP_NATIVE_VECTOR_WIDTH=$bits cargo test --release --test kernels -- --skip large_ --skip random_
done
