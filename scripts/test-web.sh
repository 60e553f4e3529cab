#!/usr/bin/env bash
# Runs tests/web in headless browsers, served from localhost. It needs no GPU.
#
#     scripts/test-web.sh [chromium] [firefox] [webgl2] [-- TEST FILTER...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
source scripts/parts.sh

PATH=$PATH:$cache/tools/bin
install_tool() {
    cargo install "$@" --locked --debug --root "$cache/tools"
}

# Takes Bevy's feature, and arguments for the tests.
in_browser() {
    rustup target add wasm32-unknown-unknown
    # The runner must be of the version that the tests are built with.
    local version
    version=$(cargo pkgid wasm-bindgen)
    install_tool wasm-bindgen-cli --version "${version##*@}" --bin wasm-bindgen-test-runner

    export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=$cache/tools/bin/wasm-bindgen-test-runner
    export WASM_BINDGEN_TEST_WEBDRIVER_JSON=$PWD/tests/web/webdriver.json
    export WASM_BINDGEN_TEST_TIMEOUT=1800
    cargo test --profile cross --target wasm32-unknown-unknown --test web --features "bevy/$1" -- "${@:2}"
}

in_chromium() {
    command -v chromedriver >/dev/null || install_packages chromium chromium-driver
    CHROMEDRIVER=chromedriver in_browser "$@"
}

part_chromium() { in_chromium webgpu "${filters[@]}"; }

# Its WebGPU runs on this machine's Vulkan.
part_firefox() {
    command -v firefox-esr >/dev/null || install_packages firefox-esr
    command -v geckodriver >/dev/null || install_tool geckodriver
    GECKODRIVER=geckodriver in_browser webgpu "${filters[@]}"
}

part_webgl2() { in_chromium webgl2 --include-ignored on_webgl2; }

run_parts "chromium firefox webgl2" "$@"
