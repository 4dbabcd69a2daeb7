/* How any `Scheme` of schemes.py moves a window. The lab's eBPF program and the virtual kernel both include this. */

/* Fractions of a packet are in units of 2^-32. */
#define ONE (1ULL << 32)

struct scheme {
    u64 increase_packets, growth, kept, min_window_packets, max_window_packets, slow_start, first_is_reno;
};

/* The kernel clears this when a socket takes up the congestion control. */
struct flow {
    /* The window's part beyond whole packets. Rounding it away at each cut would slow a small window by a tenth. */
    u32 fraction;
    u32 is_reno;
};

static inline u64 least(u64 a, u64 b) { return a < b ? a : b; }

static inline void begin_window(const struct scheme *scheme, struct tcp_sock *tp)
{
    if (!scheme->slow_start)
        tp->snd_cwnd = tp->snd_ssthresh = scheme->min_window_packets;
}

static inline void grow_window(const struct scheme *scheme, struct tcp_sock *tp, struct flow *flow, u64 acked)
{
    u64 window = tp->snd_cwnd, gain;

    if (window < tp->snd_ssthresh) {
        u64 step = least(acked, tp->snd_ssthresh - window);

        window += step;
        acked -= step;
    }
    gain = flow->fraction + acked * (flow->is_reno ? ONE / window : scheme->increase_packets / window + scheme->growth);
    flow->fraction = (u32)gain;
    tp->snd_cwnd = least(window + gain / ONE, least(tp->snd_cwnd_clamp, scheme->max_window_packets));
}

/* The slow-start threshold after a loss event. */
static inline u32 cut_window(const struct scheme *scheme, struct tcp_sock *tp, struct flow *flow)
{
    u64 kept = flow->is_reno ? ONE / 2 : scheme->kept;
    u64 window = tp->snd_cwnd * kept + flow->fraction * kept / ONE;

    if (window < scheme->min_window_packets * ONE)
        window = scheme->min_window_packets * ONE;
    flow->fraction = (u32)window;
    return window / ONE;
}
