# Sourced by the other scripts. Makes sure that Debian can build the crate and has a Vulkan adapter.

# Where tools that are no Debian packages go.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bevy_gpu_sort

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

if command -v apt-get >/dev/null; then
    # Mesa complains without this.
    export XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}
    if ! command -v cc >/dev/null; then
        echo "Installing gcc, which Rust links with."
        install_packages gcc libc6-dev
    fi
    if ! command -v vulkaninfo >/dev/null; then
        echo "Installing the Vulkan loader and vulkaninfo, to look for a GPU."
        install_packages libvulkan1 vulkan-tools
    fi
    if ! vulkaninfo --summary 2>/dev/null | grep deviceName >/dev/null; then
        echo "No GPU adapter found: installing Mesa's lavapipe, a software one."
        install_packages mesa-vulkan-drivers
    fi
fi
