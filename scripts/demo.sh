#!/usr/bin/env bash
# Runs the main example: scripts/demo.sh [--points FILE] [--screenshot FILE.png]
set -euo pipefail
root=$(dirname "$0")/..
source "$root/scripts/setup.sh"

# winit loads these when it opens a window.
window_packages=(libxkbcommon-x11-0 libxcursor1 libxi6 libx11-xcb1)
if [ -n "${DISPLAY:-}" ] && command -v apt-get >/dev/null && ! dpkg -s "${window_packages[@]}" &>/dev/null; then
    echo "Installing the X11 libraries that a window needs."
    install_packages "${window_packages[@]}"
fi

exec cargo run --release --manifest-path "$root/Cargo.toml" --example smoke -- "$@"
