/* One congestion control that plays any `Scheme` of schemes.py, whose fields arrive as the macro FIELDS.
 *
 * The kernel's structures are declared here with only the fields that are used. They are matched by name when the
 * program is loaded (CO-RE), so building it needs no headers, and one build suits any kernel.
 */

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SECTION(name) __attribute__((section(name), used))
#define RELOCATED __attribute__((preserve_access_index))

/* Any user may choose it. Without this, only root's sockets could. */
#define TCP_CONG_NON_RESTRICTED 1

struct inet_connection_sock {
    u64 icsk_ca_priv[13];
} RELOCATED;

struct tcp_sock {
    u32 snd_cwnd;
    u32 snd_ssthresh;
    u32 snd_cwnd_clamp;
    u32 prior_cwnd;
    u32 max_packets_out;
    u8 is_cwnd_limited : 1;
} RELOCATED;

struct tcp_congestion_ops {
    u32 flags;
    void (*init)(u64 *);
    void (*release)(u64 *);
    u32 (*ssthresh)(u64 *);
    void (*cong_avoid)(u64 *);
    u32 (*undo_cwnd)(u64 *);
    char name[16];
};

#include "scheme.h"

#define SCHEME (&(const struct scheme){FIELDS})

/* The kernel loads congestion controls only under a licence that is compatible with its own. */
char licence[] SECTION("license") = "Dual MIT/GPL";

u64 reno_is_taken;

/* A program's arguments come as an array of words, and the first is always the socket. */
static inline struct tcp_sock *socket_of(u64 *arguments) { return (struct tcp_sock *)arguments[0]; }

static inline struct flow *flow_of(struct tcp_sock *tp)
{
    return (struct flow *)((struct inet_connection_sock *)tp)->icsk_ca_priv;
}

/* As tcp_is_cwnd_limited(): a window that is not being filled must not grow. */
static inline int fills_window(struct tcp_sock *tp)
{
    enum { BYTE_OFFSET = 0, LEFT_SHIFT = 4, RIGHT_SHIFT = 5 };
    u64 bits = *((u8 *)tp + __builtin_preserve_field_info(tp->is_cwnd_limited, BYTE_OFFSET));

    bits <<= __builtin_preserve_field_info(tp->is_cwnd_limited, LEFT_SHIFT);
    bits >>= __builtin_preserve_field_info(tp->is_cwnd_limited, RIGHT_SHIFT);
    return bits || (tp->snd_cwnd < tp->snd_ssthresh && tp->snd_cwnd < 2 * tp->max_packets_out);
}

SECTION("struct_ops/begin") void begin(u64 *arguments) { begin_window(SCHEME, socket_of(arguments)); }

SECTION("struct_ops/end") void end(u64 *arguments)
{
    if (flow_of(socket_of(arguments))->is_reno)
        reno_is_taken = 0;
}

SECTION("struct_ops/grow") void grow(u64 *arguments)
{
    struct tcp_sock *tp = socket_of(arguments);
    struct flow *flow = flow_of(tp);

    if (!fills_window(tp))
        return;
    /* Chosen here, and not when a socket opens, because the receiver's sockets may use this program too. */
    if (SCHEME->first_is_reno && !reno_is_taken && !__sync_val_compare_and_swap(&reno_is_taken, 0, 1))
        flow->is_reno = 1;
    grow_window(SCHEME, tp, flow, (u32)arguments[2]);
}

SECTION("struct_ops/cut") u32 cut(u64 *arguments)
{
    struct tcp_sock *tp = socket_of(arguments);

    return cut_window(SCHEME, tp, flow_of(tp));
}

SECTION("struct_ops/undo") u32 undo(u64 *arguments)
{
    struct tcp_sock *tp = socket_of(arguments);

    return tp->snd_cwnd > tp->prior_cwnd ? tp->snd_cwnd : tp->prior_cwnd;
}

/* hold.sh writes a name of the same length over both copies of this one. */
SECTION(".struct_ops") struct tcp_congestion_ops lp_NAME_GOES_IN = {
    .flags = TCP_CONG_NON_RESTRICTED,
    .init = begin,
    .release = end,
    .ssthresh = cut,
    .cong_avoid = grow,
    .undo_cwnd = undo,
    .name = "lp_NAME_GOES_IN",
};
