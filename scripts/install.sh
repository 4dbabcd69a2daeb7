#!/bin/sh
# Installs what a level needs, and nothing that is already there.
#   use         build lossprint, measure, and replay in ns-2
#   airflow     the same, with Airflow
#   check       what `make check` needs: the linters and pytest, and Airflow for its types
#   containers  the same, with what the tests in containers need beside Docker
#   test        everything that the other tests and the benchmarks drive
set -eu
cd "$(dirname "$0")/.."
level=${1:-use}
# rustup's cargo comes before the distribution's, which is often too old.
PATH="$PWD/.tools/bin:$PWD/.tools/compose/bin:$HOME/.cargo/bin:$PATH:/usr/sbin:/sbin"
oldest_rust=$(grep '^rust-version' native/Cargo.toml | cut -d'"' -f2 | cut -d. -f2)
missing=

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }
# want PACKAGE CHECK...: note the Debian package unless the check passes.
want() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}
has_rust() { has cargo && [ "$(cargo --version 2>/dev/null | cut -d. -f2)" -ge "$oldest_rust" ] 2>/dev/null; }
# Builds name their versions in many ways, so ask for an option that version 1 lacks.
is_compose_2() { "$@" config --help 2>/dev/null | grep -q -e --format; }
offered() { printf '%s\n' "$offers" | grep -A 2 -Fx "$1:" | grep -q 'Candidate: [0-9]'; }

want python3-venv python3 -c 'import ensurepip'
want gcc has cc
want libc6-dev test -e /usr/include/stdio.h -o "$(uname)" != Linux
want iproute2 has ip
want openssh-client has ssh
if [ "$level" = containers ]; then
    for program in debootstrap git; do want "$program" has "$program"; done
elif [ "$level" != check ]; then
    want iputils-ping has ping
    want mtr-tiny has mtr
    want util-linux has nsenter
    want ns2 has ns
    for program in iperf3 tcpdump ethtool zstd; do want "$program" has "$program"; done
fi
if [ "$level" = airflow ] || [ "$level" = test ]; then
    want openssh-server has sshd
fi
if [ "$level" = test ]; then
    for program in git tshark tcptrace iperf clang bpftool g++ sudo traceroute redis-server fping irtt busybox; do
        want "$program" has "$program"
    done
    want chromium sh -c 'command -v chromium || command -v chromium-browser || command -v google-chrome'
    for program in make flex bison bc zsh fish; do want "$program" has "$program"; done
    want xz-utils has xz
    want moreutils has ts
    want nftables has nft
    want procps has sysctl
    want locales test -e /usr/share/i18n/locales/de_DE
    want libcap2-bin has setcap
    want mininet has mnexec
    want libns3-dev test -e /usr/include/ns3/core-module.h
    want postgresql test -d /usr/lib/postgresql
    for program in prometheus prometheus-alertmanager prometheus-node-exporter; do want "$program" has "$program"; done
    want time test -x /usr/bin/time
fi

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
# Debian starts a server as soon as it is installed, and again at each boot. lossprint starts its own.
stop_servers() {
    for package; do
        case $package in
        openssh-server) name=ssh ;;
        iperf3 | irtt | postgresql | prometheus* | redis-server) name=$package ;;
        *) continue ;;
        esac
        for unit in "$name.socket" "$name.service"; do as_root systemctl disable --now "$unit" || :; done
        as_root service "$name" stop || :
    done >/dev/null 2>&1
}
use_apt() {
    say "lossprint will now use apt-get, as root, to install:$missing$(has cargo || has rustup || echo ' and Rust')"
    as_root apt-get update -qq || return
    # apt translates the word that `offered` looks for.
    # shellcheck disable=SC2086
    offers=$(LC_ALL=C apt-cache policy $missing cargo-web rustup curl ca-certificates rust-web-clippy rustfmt-web)
    if ! has_rust; then
        # Debian's plain `cargo` is too old. The one that builds its browsers is kept current.
        # It and Debian's rustup would both displace a Rust that is already here.
        if has cargo || has rustc || has rustup; then
            missing="$missing curl ca-certificates"
        elif offered cargo-web; then
            missing="$missing cargo-web rust-web-clippy rustfmt-web"
        elif offered rustup; then
            missing="$missing rustup ca-certificates"
        else
            missing="$missing curl ca-certificates"
        fi
    fi
    packages='' new='' status=0
    for package in $missing; do
        if offered "$package"; then packages="$packages $package"; else say "This system does not offer $package."; fi
        dpkg -s "$package" >/dev/null 2>&1 || new="$new $package"
    done
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove $packages \
        >/dev/null || status=$?
    # shellcheck disable=SC2086
    stop_servers $new
    return $status
}

if [ -n "$missing" ] || ! has_rust; then
    if has apt-get && { [ "$(id -u)" = 0 ] || has sudo; }; then
        use_apt || say "apt-get failed. Going on with what is here."
    elif [ -n "$missing" ] && [ "$(uname)" = Linux ]; then
        say "These packages (by their Debian names) are missing, and cannot be installed from here:$missing"
    fi
fi

if ! has_rust; then
    say "lossprint needs Rust 1.$oldest_rust or later to build, and will now install it for this user with rustup."
    if has rustup; then
        rustup toolchain install stable --no-self-update
        export RUSTUP_TOOLCHAIN=stable
    else
        curl --proto '=https' -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path
        hash -r
    fi
    has_rust || { say "Rust could not be installed. Get it from https://rustup.rs and run make again."; exit 1; }
fi

if ! has uv; then
    python3 -m venv .tools || { say "Python 3 with venv is needed. Install it and run make again."; exit 1; }
    .tools/bin/pip install --quiet uv
fi

if { [ "$level" = test ] || [ "$level" = containers ]; } &&
    ! is_compose_2 docker-compose && ! is_compose_2 docker compose && has micromamba; then
    say "Installing Docker Compose 2 from conda-forge into .tools, to test docker-compose.yml."
    micromamba create --quiet -y -p "$PWD/.tools/compose" -c conda-forge docker-compose >/dev/null
fi

if [ "$level" = test ] && has apt-get; then
    scripts/other_versions.sh || say "The tests of other versions of iperf, ping and ns-3 will be skipped."
fi

[ -x .venv/bin/lossprint ] || say "Building lossprint and installing its libraries into .venv. This takes a few minutes, once."
export UV_COMPILE_BYTECODE=1
# --inexact keeps what a higher level installed.
case $level in
use) uv sync --quiet --locked --inexact --no-dev ;;
airflow) uv sync --quiet --locked --inexact --no-dev --extra airflow ;;
check | containers) uv sync --quiet --locked --inexact --extra airflow ;;
test) uv sync --quiet --locked --all-extras ;;
*) say "usage: $0 use|airflow|check|containers|test"; exit 2 ;;
esac
# Where Python may not write bytecode, every command would otherwise compile these again.
.venv/bin/python -m compileall -q src/lossprint analysis collectors models reports
if [ "$level" = test ]; then
    .venv/bin/lossprint build-kernel >/dev/null || say "The tests of the virtual engine will be skipped."
fi
