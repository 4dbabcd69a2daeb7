# Keeps a congestion control loaded until standard input ends or brings a second line.
#
#   sh -c "$(cat hold.sh)" lossprint-congestion hold SECONDS    the first line of input is the program, in base64
#   sh -c "$(cat hold.sh)" lossprint-congestion sweep           prints each name that it unloads
#
# The name that the kernel sees holds this process's id and PID namespace. So every load has its own name, and anyone
# can tell whether its holder still lives, with no record to keep or lose.
set -eu
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
prefix=$(printf 'lp_%05x_' $(($(stat -L -c %i /proc/self/ns/pid) % 1048576)))
name=$prefix$(printf %06x $$)

unload() {
    bpftool struct_ops unregister name "$1" >/dev/null 2>&1
}

for other in $(cat /proc/sys/net/ipv4/tcp_available_congestion_control); do
    case $other in "$prefix"??????)
        if [ "$other" = "$name" ] || ! grep -qs lossprint-congestion "/proc/$((0x${other#"$prefix"}))/cmdline"; then
            if unload "$other" && [ "$1" = sweep ]; then echo "$other"; fi
        fi
    esac
done
[ "$1" = hold ] || exit 0

command -v bpftool >/dev/null || { echo "bpftool is not installed there" >&2; exit 1; }
program=$(mktemp)
trap 'rm -f "$program"; unload "$name" || :' EXIT
trap 'exit 1' HUP INT PIPE TERM
read -r encoded
printf %s "$encoded" | base64 -d | sed "s/lp_NAME_GOES_IN/$name/g" >"$program"
bpftool struct_ops register "$program" >&2
rm "$program"
echo "$name"

# In the background, because a shell runs no trap while it waits for a command in the foreground.
exec 3<&0
timeout "$2" head -n 1 <&3 >/dev/null 2>&1 &
wait $!
