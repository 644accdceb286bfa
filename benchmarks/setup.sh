#!/usr/bin/env bash
# Make .venv-bench: this project, its peers, and their two servers. Installs nothing outside that folder.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv-bench

install_libraries() {
    [ -d "$venv" ] || "${PYTHON:-python3}" -m venv "$venv"
    local wanted
    wanted=$(cat pyproject.toml benchmarks/requirements.txt | cksum)
    if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
        "$venv/bin/pip" install --quiet --editable ".[postgres,a2a]" --requirement benchmarks/requirements.txt
        echo "$wanted" >"$venv/installed"
    fi
}

# The version is that of the copy which the benchmarks would run.
has_at_least() {
    local version
    version=$(PATH=$venv/bin:$PATH "$1" --version 2>/dev/null | grep -Eo '[0-9]+\.[0-9]+\.[0-9]+' | head -1)
    [ -n "$version" ] && printf '%s\n' "$2" "$version" | sort --check=quiet --version-sort
}

from_conda_forge() {
    command -v micromamba >/dev/null &&
        micromamba create --quiet --yes --prefix "$venv/$1" --override-channels --channel conda-forge "$1" \
            >/dev/null 2>&1 &&
        ln -sf "$venv/$1/bin/$1" "$venv/bin/"
}

# Debian 12's own nats-server is too old to sync every write, but Debian 13's runs on it.
# apt keeps its state in a folder of ours, so the system's sources and packages stay as they are.
nats_from_debian() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg state=$venv/nats-server mirror
    [ -f "$keyring" ] || return 1
    mirror=$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/.*|\1|p" | head -1)
    mkdir -p "$state/lists/partial"
    echo "deb [signed-by=$keyring] $mirror trixie main" >"$state/sources.list"
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)")
    (cd "$state" && "${apt[@]}" update && "${apt[@]}" download nats-server && dpkg --extract ./*.deb .) &&
        ln -sf "$state/usr/sbin/nats-server" "$venv/bin/"
}

missing() {
    echo "No $1 $2 or later, so its contenders will be skipped. Install it with your package manager," >&2
    echo "onto PATH or into .venv-bench/bin; or install micromamba and run this again." >&2
}

install_libraries
has_at_least redis-server 7.0 || from_conda_forge redis-server || missing redis-server 7.0
has_at_least nats-server 2.10 || from_conda_forge nats-server || nats_from_debian || missing nats-server 2.10
