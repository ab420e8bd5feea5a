#!/bin/sh
# Usage: install.sh [FOLDER]
# Installs the agents of package.json in FOLDER, unless they are there, and links `installed` to it.
set -eu

kit=$(dirname "$(readlink -f "$0")")
folder=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/downbeat-real-agents}
mkdir -p "$folder"
cd "$folder"

PATH=$PWD/node/bin:$PATH
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "install.sh: the agents need Node.js 22; install it, or micromamba to fetch it" >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$PWD/node" --channel conda-forge nodejs=22
fi

if ! cmp --silent "$kit/package.json" complete; then
    rm -f complete
    cp "$kit/package.json" .
    npm install --ignore-scripts --no-package-lock --no-audit --no-fund
    # The one install script that is needed, which picks OpenCode's binary and runs it.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    env -i HOME="$scratch" PATH="$PATH" \
        "$kit/isolate.sh" node node_modules/opencode-ai/postinstall.mjs
    cp package.json complete
fi

ln -sfn "$PWD" "$kit/installed"
