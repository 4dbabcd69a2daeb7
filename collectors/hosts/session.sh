# The far end of a session, in POSIX sh. It reads one request a line, and takes everything down with it when the
# caller closes the line or falls silent. Replies and files go to standard output. Events go to standard error
# (kept as descriptor 4), so that one never lands inside a reply.

PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
LC_ALL=C
export PATH LC_ALL
exec 4>&2
job_names=
work=

have() { command -v "$1" >/dev/null 2>&1; }

event() { printf '@lossprint %s\n' "$*" >&4; }

# answer COMMAND...: run a request whose output and status the caller wants.
answer() {
    "$@" 2>&1 </dev/null
    printf '\n@lossprint done %s\n' "$?"
}

beat() { event beat "$1" "$(date +%s.%N)"; }

# deadline SECONDS SIGNAL [EVENT]: in place of any earlier deadline, signal the process group of $child then, and kill
# it if it is still there three seconds later. The group reaches programs behind sudo and pipes.
deadline() {
    cancel_deadline
    setsid sh -c '
        trap "" PIPE
        sleep "$1"
        [ -z "$3" ] || echo "@lossprint $3" >&4
        kill -"$2" -"$0" || kill -"$2" "$0"
        kill -CONT -"$0"
        sleep 3
        kill -KILL -"$0"' "$child" "$1" "$2" "${3:-}" >/dev/null 2>&1 3<&- 9<&- &
    timer=$!
}

# The process comes before its group, which it may not have made yet.
cancel_deadline() {
    [ -z "$timer" ] || { kill -KILL "$timer"; kill -KILL -"$timer"; wait "$timer"; }
    timer=
} 2>/dev/null

# within NAME SECONDS COMMAND...: run a command with a deadline, which holds even if this shell is killed. Call it in a
# subshell. `timeout` will not do: BusyBox's signals one process alone, does not say that it did, and leaves a watcher
# behind that holds the lock and our pipes.
within() {
    name=$1 limit=$2 child='' timer='' signal=''
    shift 2
    trap 'signal=TERM; [ -z "$timer" ] || deadline 0 TERM' TERM
    trap 'signal=INT; [ -z "$timer" ] || deadline 0 INT' USR1
    setsid "$@" &
    child=$!
    deadline "$limit" TERM "late $name"
    [ -z "$signal" ] || deadline 0 "$signal"
    while wait "$child"; status=$?; kill -0 "$child"; do :; done 2>/dev/null
    trap '' TERM USR1
    cancel_deadline
    return "$status"
}

supervise() {
    within "$@"
    event ended "$1" "$?"
}

# spawn NAME SECONDS COMMAND...: start a job. Jobs inherit the lock, so it is held until the last of them is gone.
spawn() {
    supervise "$@" </dev/null 3<&- &
    eval "job_$1=\$!"
    job_names="$job_names $1"
}

# start NAME SECONDS COMMAND...: a job that writes to the files NAME and NAME.err.
start() { spawn "$@" >"$1" 2>"$1.err"; }

output_head() { head -c 4000 "$1"; }

output_tail() { tail -c 1000 "$1" && cat "$1.err"; }

# Sets $job to the process id of a job, and fails if the job is forgotten.
find_job() {
    eval "job=\${job_$1:-}"
    [ -n "$job" ]
}

# The caller says this of each job that has ended, so that a reused process id is never signalled.
forget() { unset "job_$1"; }

stop() {
    for name; do find_job "$name" && kill "$job" 2>/dev/null; done
    for name; do find_job "$name" && wait "$job"; unset "job_$name"; done
}

# interrupt NAME: as `stop`, but with Ctrl-C's signal, at which ping prints its totals.
interrupt() {
    find_job "$1" && kill -USR1 "$job" 2>/dev/null && wait "$job"
    forget "$1"
}

# await NAME TEST...: wait until the test passes. Fails if the job ends first, or after ten seconds.
await() {
    find_job "$1" || return
    shift
    tries=500
    until "$@"; do
        tries=$((tries - 1))
        [ "$tries" -gt 0 ] && kill -0 "$job" 2>/dev/null || return
        sleep 0.02
    done
}

# Opens the lock that all users of this host share, and prints what tells it from every other host's.
open_lock() {
    lock=${LOSSPRINT_LOCK_DIR:-/tmp}/lossprint.lock
    # Reading is enough for flock, and is all that Linux allows on another user's file in /tmp.
    [ -e "$lock" ] || (umask 022 && set -C && true >"$lock")
    [ -f "$lock" ] && [ -r "$lock" ] || { echo "$lock is not a readable file"; return 1; }
    exec 9<"$lock"
    lock_id=$(stat -L -c %d-%i "$lock") || return
    echo "$(cat /proc/sys/kernel/random/boot_id) $lock_id"
}

# With the lock held, any work folder under this lock's name is one that a killed predecessor left.
take_lock() { spawn lock "$1" sh -c 'flock 9 && { rm -rf -- "$0".* 2>/dev/null || true; }' "$(work_stem)"; }

work_stem() { echo "${TMPDIR:-/tmp}/lossprint-$lock_id"; }

# enter_work [SUFFIX]: a session that does not hold the lock gives a suffix, so that its folder is not swept.
enter_work() { work=$(mktemp -d "$(work_stem)${1:-}.XXXXXX") && cd "$work" && work=$PWD && free_kib; }

free_kib() { df -Pk . | { read -r _ && read -r _ _ _ free _ && echo "$free"; }; }

# send SECONDS FILE...: as a job, so that a slow line does not keep this shell from hearing the caller.
send() {
    limit=$1
    shift
    spawn send "$limit" sh -c '
        for file; do
            printf "@lossprint file %s %s\n" "$file" $(wc -c <"$file") && cat "$file" || exit
        done' sh "$@"
}

leave() {
    trap '' HUP INT PIPE TERM
    # shellcheck disable=SC2086
    stop $job_names
    [ -z "$work" ] || { cd / && rm -rf -- "$work"; }
}

# serve SECONDS: obey requests until none has come for that long.
serve() {
    for program in setsid flock; do
        have "$program" || { event lacks "$program"; exit 1; }
    done
    trap leave EXIT
    trap 'exit 1' HUP INT PIPE TERM
    exec 3<&0 # a command in the background gets no standard input
    event ready
    while request=$(within request "$1" sh -c 'IFS= read -r line <&3 && printf %s "$line"'); do
        eval "$request"
    done
    exit 0
}
