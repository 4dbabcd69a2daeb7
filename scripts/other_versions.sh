#!/bin/sh
# Unpacks programs from other releases of Debian into .tools/versions, for the tests. Nothing is installed, and apt's
# own state is not touched. Each folder holds a program with all its libraries, and works wherever it is copied to.
set -eu
cd "$(dirname "$0")/.."
export LC_ALL=C
versions=$PWD/.tools/versions
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# unpack RELEASE PACKAGE...: into $root.
unpack() {
    state=$work/$1 root=$work/$1/root
    options="-qq -o Dir::Etc::SourceList=$state/sources.list -o Dir::Etc::SourceParts=/dev/null -o Dir::Cache=$state
        -o Dir::State::Lists=$state/lists -o Dir::State::Status=/dev/null -o Acquire::Languages=none
        -o APT::Sandbox::User=$(id -un)"
    if [ ! -d "$state" ]; then
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
        [ -n "$mirror" ] || { echo "apt knows no mirror of Debian." >&2; exit 1; }
        echo "Unpacking programs of Debian $1 into .tools, for the tests." >&2
        mkdir -p "$state/lists/partial"
        echo "deb [signed-by=$keyring] $mirror $1 main" >"$state/sources.list"
        # shellcheck disable=SC2086
        apt-get $options update
    fi
    shift
    # shellcheck disable=SC2086
    (cd "$state" && apt-get $options download "$@" && for file in *.deb; do dpkg -x "$file" root && rm "$file"; done)
}

# program NAME FILE RELEASE PACKAGE...: NAME/run starts the file, with the release's own C library.
program() {
    name=$1 file=$2
    shift 2
    [ ! -d "$versions/$name" ] || return 0
    unpack "$@" libc6
    folder=$work/$name
    mkdir "$folder"
    loader=$(find "$root" -path '*-linux-*/ld-linux*' | head -n 1)
    libraries=$(find "$root" -type d -path '*/lib/*-linux-*' -prune | tr '\n' :)
    needed=$("$loader" --library-path "$libraries" --list "$root/$file")
    for library in $(echo "$needed" | grep -o "=> $root/[^ ]*" | cut -c 4-); do cp "$library" "$folder"; done
    cp "$loader" "$folder/loader"
    cat "$root/$file" >"$folder/${file##*/}"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nexec "${0%%/*}/loader" --library-path "${0%%/*}" "${0%%/*}/%s" "$@"\n' "${file##*/}" >"$folder/run"
    chmod 755 "$folder/run"
    mv "$folder" "$versions"
}

mkdir -p "$versions"
program iperf3-3.9 usr/bin/iperf3 bullseye iperf3 libiperf0 libsctp1 libssl1.1
program iperf-2.0 usr/bin/iperf bullseye iperf libstdc++6 libgcc-s1
program iperf3-3.18 usr/bin/iperf3 trixie iperf3 libiperf0 libsctp1 libssl3t64 libzstd1 zlib1g
program inetutils-ping usr/bin/ping trixie inetutils-ping libidn2-0 libunistring5
if [ ! -d "$versions/ns-3.43" ]; then
    unpack trixie libns3-dev
    mv "$root/usr/include" "$versions/ns-3.43"
fi
