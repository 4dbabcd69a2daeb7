# What a session can be asked about its host. Parsing is left to the caller.

section() { printf '\n== %s\n' "$1"; }

survey() {
    section kernel; uname -sr
    section cpus; grep -c '^cpu[0-9]' /proc/stat
    section user; id -u
    section ssh; echo "${SSH_CONNECTION:-}"
    section addresses; ip -o address 2>/dev/null
    section programs
    for program in iperf3 iperf mtr tcpdump traceroute; do
        have $program && echo "$program $($program --version 2>&1 | head -n 1)"
    done
    have ping && echo "ping $(ping -V 2>/dev/null | grep iputils)"
    for program in dumpcap ethtool gzip ip irtt sudo tc tracepath zstd; do
        have $program && echo $program
    done
    section sysctl
    (
        cd /proc/sys && grep -s '' net/core/[rw]mem_max net/core/default_qdisc net/core/netdev_max_backlog \
            net/ipv4/tcp_[rw]mem net/ipv4/tcp_*congestion_control net/ipv4/tcp_sack net/ipv4/tcp_dsack \
            net/ipv4/tcp_timestamps net/ipv4/tcp_window_scaling net/ipv4/tcp_ecn net/ipv4/tcp_recovery \
            net/ipv4/tcp_no_metrics_save
    )
    return 0
}

# resolve 4|6 NAME: prints the address first. BusyBox has no getent, but its ping begins "PING NAME (ADDRESS)".
resolve() (
    have getent && { within resolve 10 getent "ahostsv$1" "$2"; exit; }
    said=$(within resolve 10 ping "-$1" -c 1 -w 1 "$2")
    said=${said#*(}
    echo "${said%%)*}"
)

# route_to ADDRESS
route_to() {
    section route
    route=$(ip route get "$1") || return
    echo "$route"
    case $route in *" dev "*) ;; *) return 1 ;; esac
    interface=${route#* dev }
    interface=${interface%% *}
    section link; ip -o link show dev "$interface"
    section offloads; ethtool -k "$interface" 2>/dev/null
    # A lab's host, however it is reached, has a route that names its lab (lab/real_time/registry.py).
    # One with its own /tmp sees the lab's folder at the second place (wiring.py).
    section lab
    while read -r _ mark _ _ _ _ lab _; do
        [ "$mark" = C61313C6 ] && { cat /tmp/lossprint-labs-*/"$lab"/topology.json || cat /run/lab/topology.json; }
    done 2>/dev/null </proc/net/route
    return 0
}

# counters INTERFACE
counters() {
    section dev; cat /proc/net/dev
    section mib; cat /proc/net/snmp /proc/net/netstat
    section softnet; cat /proc/net/softnet_stat 2>/dev/null
    section cpu; grep '^cpu' /proc/stat
    section qdisc; tc -s qdisc show dev "$1" 2>/dev/null
    return 0
}

listening() { grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6; }

bound() { grep -qs ":$(printf %04X "$1") 0*:0000 07" /proc/net/udp /proc/net/udp6; }

# free_port FIRST LAST
free_port() {
    port=$1
    while listening "$port" || bound "$port"; do
        port=$((port + 1))
        [ "$port" -le "$2" ] || return
    done
    echo "$port"
}

# start_capture SECONDS INTERFACE SNAP_BYTES FILTER COMPRESSOR: prints the method that worked, or why none did.
# The method is also the name of the job and of its file.
start_capture() {
    for method in tcpdump dumpcap sudo; do
        if [ $method = sudo ]; then have sudo && have tcpdump && [ "$(id -u)" != 0 ]; else have $method; fi || continue
        # dumpcap says "Capturing on" before it does.
        if try_capture "$@" && await $method grep -Eq 'listening on|^File: ' $method.err; then
            section method; echo $method
            return
        fi
        stop $method
        section $method; cat $method.err
    done
    return 1
}

try_capture() {
    seconds=$1 filter=$4 compressor=$5
    set -- -p -i "$2" -s "$3" -w -
    # Without immediate mode, tcpdump loses up to a second of packets when it is stopped, and counts no drop.
    immediate=$(tcpdump -h 2>&1 | grep -o -e --immediate-mode)
    # shellcheck disable=SC2086
    case $method in
    tcpdump) set -- tcpdump -n -B 16384 $immediate "$@" "$filter" ;;
    # -Z makes the process ours again, so that we may stop it.
    sudo) set -- sudo -n tcpdump -Z "$(id -un)" -n -B 16384 $immediate "$@" "$filter" ;;
    dumpcap) set -- dumpcap -q -P -B 16 "$@" -f "$filter" ;;
    esac
    # The compressor ignores the signal to stop, and so writes all that it was given. The file may take half of the
    # free space (ulimit counts half KiB), so that a long capture never fills someone else's disk.
    start "$method" "$seconds" sh -c '
        compressor=$1 room=$2
        shift 2
        trap : TERM
        "$@" | { trap "" TERM XFSZ; ulimit -f "$room" 2>/dev/null; $compressor && echo All written >&2; }
    ' sh "$compressor" "$(free_kib)" "$@"
}

# Whether a process or any of its descendants has work to do.
at_work() {
    read -r _ _ state _ <"/proc/$1/stat" || return
    case $state in R | D) return 0 ;; esac
    children=
    read -r children <"/proc/$1/task/$1/children"
    for child in $children; do at_work "$child" && return; done
    return 1
} 2>/dev/null

idle() { ! at_work "$1"; }

# Stops the capture once it has taken every packet that the kernel holds for it, and prints its messages.
stop_capture() {
    # These two get packets in batches, on a timer.
    if [ "$method" = dumpcap ]; then sleep 0.6; elif [ -z "$immediate" ]; then sleep 1.2; fi
    [ -e "/proc/$$/task/$$/children" ] || sleep 0.2
    find_job "$method" && await "$method" idle "$job"
    drained=$?
    stop "$method"
    cat "$method.err"
    return $drained
}
