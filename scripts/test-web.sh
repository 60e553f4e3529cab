#!/usr/bin/env bash
# Runs tests/web in headless Chromium, served from localhost, on WebGPU and on WebGL2. It needs no GPU.
# Arguments choose among the WebGPU tests by name.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

if ! command -v chromedriver >/dev/null; then
    echo "Installing Chromium and its driver."
    install_packages chromium chromium-driver
fi
rustup target add wasm32-unknown-unknown
# The runner must be of the version that the tests are built with.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/bevy_gpu_sort/tools
version=$(cargo pkgid wasm-bindgen)
cargo install wasm-bindgen-cli --version "${version##*@}" --bin wasm-bindgen-test-runner --locked --debug --root "$tools"

export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=$tools/bin/wasm-bindgen-test-runner
export WASM_BINDGEN_TEST_WEBDRIVER_JSON=$PWD/tests/web/webdriver.json
export WASM_BINDGEN_TEST_TIMEOUT=1800
in_browser() {
    cargo test --profile cross --target wasm32-unknown-unknown --test web --features "bevy/$1" -- "${@:2}"
}
in_browser webgpu "$@"
in_browser webgl2 --include-ignored on_webgl2
