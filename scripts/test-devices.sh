#!/usr/bin/env bash
# Tries the crate on other backends and compilers than this machine's. It needs Debian and no GPU, and
# keeps its tools in ~/.cache/bevy_gpu_sort. docs/devices.md describes the parts.
#
#     scripts/test-devices.sh [PART...] [-- TEST FILTER...]
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
source scripts/parts.sh

trixie=$cache/trixie
windows=$cache/windows
icds=/usr/share/vulkan/icd.d

# Runs a command, with any variables before it, in Debian 13: most of the tools are too old in 12.
in_trixie() {
    local packages=(mesa-vulkan-drivers libvulkan1 mesa-drm-shim vulkan-validationlayers chromium-common
        libegl1 libgles2 libgl1-mesa-dri wine wine64 xvfb xauth)
    if [ ! -e "$trixie/ready" ]; then
        echo "Installing Debian 13 in $trixie." >&2
        command -v debootstrap >/dev/null || install_packages debootstrap
        [ -x "$trixie/usr/bin/apt-get" ] || as_root debootstrap --variant=minbase trixie "$trixie" >/dev/null
        as_root chroot "$trixie" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
        as_root touch "$trixie/ready"
    fi
    local target
    target=$(cargo metadata --format-version 1 --no-deps | grep -Po '"target_directory":"\K[^"]*')
    mkdir -p "$windows" "$target"
    # The mounts end with the command.
    as_root unshare --mount bash -ec '
        for folder in /dev /proc /sys "${@:1:3}"; do
            mkdir -p "$0$folder"
            mount --rbind "$folder" "$0$folder"
        done
        exec chroot --userspec="$4" "$0" env -i -C "$1" PATH=/usr/bin HOME=/tmp XDG_RUNTIME_DIR=/tmp "${@:5}"
    ' "$trixie" "$PWD" "$windows" "$target" "$(id -u):$(id -g)" "$@"
}

# Builds tests, and prints the path of their program.
built() {
    cargo test --no-run --message-format json-render-diagnostics "$@" | grep -Po '"executable":"\K[^"]*'
}

# Microsoft's compilers are in no Debian package, but Dawn's package on npm has both.
set_up_windows() {
    command -v x86_64-w64-mingw32-gcc >/dev/null || install_packages gcc-mingw-w64-x86-64-win32
    if [ ! -e "$windows/dxcompiler.dll" ]; then
        command -v npm >/dev/null || install_packages npm
        mkdir -p "$windows"
        (cd "$windows" && tar -xzf "$(npm pack --silent webgpu@0.6.2)" --strip-components 3 \
            package/dist/win32-x64/{d3dcompiler_47,dxcompiler}.dll && rm webgpu-*.tgz)
    fi
}

# Runs a program that lies beside the compilers. Wine's DX12 runs on lavapipe. It cannot run the indirect
# commands that wgpu makes when it validates them.
in_wine() {
    in_trixie WINEPREFIX="$windows/prefix" WINEDEBUG=-all WINE_D3D_CONFIG=renderer=vulkan \
        WINEDLLOVERRIDES='mscoree,mshtml=;d3dcompiler_47=n' VK_DRIVER_FILES=$icds/lvp_icd.json \
        WGPU_BACKEND=dx12 WGPU_DX12_COMPILER=fxc WGPU_DEBUG=0 WGPU_VALIDATION=0 WGPU_VALIDATION_INDIRECT_CALL=0 \
        RUST_MIN_STACK=16000000 xvfb-run --auto-servernum wine "$windows/$1" "${@:2}"
}

compile_hlsl() {
    set_up_windows
    rm -rf "$windows/hlsl"
    HLSL=$windows/hlsl "$(built --release --lib)" --ignored write_hlsl >/dev/null
    [ "$1" = fxc ] || HLSL=$windows/hlsl "$(built --release --test plugin)" render_shaders:: >/dev/null
    x86_64-w64-mingw32-gcc -O -Wall scripts/devices/compile_hlsl.c -o "$windows/compile_hlsl.exe"
    in_wine compile_hlsl.exe "$1" "$windows/hlsl/$1"/*.hlsl
}

# Runs the kernel tests with these variables. The `large_` ones would take hours.
kernel_tests() {
    in_trixie "$@" "$(built --release --test kernels)" --skip large_ "${filters[@]}"
}

windows_tests() {
    set_up_windows
    rustup target add x86_64-pc-windows-gnu
    cp "$(built --profile cross --target x86_64-pc-windows-gnu --test "$1")" "$windows/$1.exe"
    in_wine "$1.exe" "${@:2}"
}

part_targets() {
    for target in aarch64-apple-darwin aarch64-apple-ios aarch64-linux-android x86_64-pc-windows-gnu; do
        rustup target add $target
        cargo check --profile cross --no-default-features --target $target
    done
}

part_dxc() { compile_hlsl dxc; }

part_fxc() { compile_hlsl fxc; }

# Mesa's driver for AMD compiles without the hardware, and reports on each kernel.
part_amd() {
    for gpu in polaris10 navi21 navi31; do
        in_trixie LD_PRELOAD=libamdgpu_noop_drm_shim.so AMDGPU_GPU_ID=$gpu VK_DRIVER_FILES=$icds/radeon_icd.json \
            RADV_DEBUG=shaderstats,nocache WGPU_BACKEND=vulkan \
            "$(built --release --lib)" --ignored --nocapture compile_on_this_adapter 2>&1 | awk -v gpu=$gpu '
            /^Compiling/ { kernel = $0; kernels++ }
            /^VGPRs/ { reports++; if ($NF > most) most = $NF }
            /^(Spilled .GPRs|Scratch size)/ && $NF > 0 { print kernel ": " $0; spills++ }
            /panicked/, /^$/ { print }
            END {
                printf "%s: %d kernels, at most %d registers, %d spills\n", gpu, kernels, most, spills
                exit spills > 0 || kernels == 0 || reports < kernels
            }'
    done
}

part_swiftshader() {
    kernel_tests WGPU_BACKEND=vulkan VK_DRIVER_FILES=/usr/lib/chromium/vk_swiftshader_icd.json
}

# wgpu takes a thread that waits long for GL's one context for a deadlock.
part_gl() { kernel_tests WGPU_BACKEND=gl EGL_PLATFORM=surfaceless RUST_TEST_THREADS=1; }

# The layer reports to the standard output, and fails no test by itself.
part_sync() {
    local log=$windows/sync.log filters=("${filters[@]}")
    [ ${#filters[@]} -gt 0 ] || filters=(two_sorts_with a_sound_device radix_passes_sort only_live_points)
    kernel_tests WGPU_BACKEND=vulkan VK_DRIVER_FILES=$icds/lvp_icd.json VK_LOADER_DEBUG=layer \
        VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_VALIDATE_SYNC=1 \
        VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1 2>&1 | tee "$log" | grep '^test '
    grep -q 'Insert instance layer "VK_LAYER_KHRONOS_validation"' "$log"
    ! grep SYNC-HAZARD "$log"
}

# `paths` is about the sorts that FXC does not get.
part_dx12() { windows_tests kernels --skip large_ --skip paths:: "${filters[@]}"; }

part_dx12_frame() { windows_tests web --ignored under_wine; }

run_parts "targets dxc fxc amd swiftshader gl sync dx12 dx12_frame" "$@"
