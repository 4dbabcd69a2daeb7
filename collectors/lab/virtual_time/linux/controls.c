// SPDX-License-Identifier: MIT OR GPL-2.0
/* The papers' congestion controls. Writing a name and the fields of a `struct scheme` to `add` registers one. */

#include <linux/module.h>
#include <net/tcp.h>

#include "scheme.h"

struct control {
	struct tcp_congestion_ops operations;
	struct scheme scheme;
	bool reno_is_taken;
};

static struct control *control_of(struct sock *sk)
{
	return container_of((struct tcp_congestion_ops *)inet_csk(sk)->icsk_ca_ops, struct control, operations);
}

static void begin(struct sock *sk)
{
	begin_window(&control_of(sk)->scheme, tcp_sk(sk));
}

static void end(struct sock *sk)
{
	if (((struct flow *)inet_csk_ca(sk))->is_reno)
		control_of(sk)->reno_is_taken = false;
}

static void grow(struct sock *sk, u32 ack, u32 acked)
{
	struct control *control = control_of(sk);
	struct flow *flow = inet_csk_ca(sk);

	if (!tcp_is_cwnd_limited(sk))
		return;
	if (control->scheme.first_is_reno && !control->reno_is_taken)
		flow->is_reno = control->reno_is_taken = true;
	grow_window(&control->scheme, tcp_sk(sk), flow, acked);
}

static u32 cut(struct sock *sk)
{
	return cut_window(&control_of(sk)->scheme, tcp_sk(sk), inet_csk_ca(sk));
}

static int add(const char *text, const struct kernel_param *unused)
{
	struct control *control = kzalloc(sizeof(*control), GFP_KERNEL);
	struct scheme *s = &control->scheme;

	if (!control)
		return -ENOMEM;
	control->operations = (struct tcp_congestion_ops){
		.flags = TCP_CONG_NON_RESTRICTED,
		.init = begin,
		.release = end,
		.ssthresh = cut,
		.cong_avoid = grow,
		.undo_cwnd = tcp_reno_undo_cwnd,
	};
	if (sscanf(text, "%15s %llu %llu %llu %llu %llu %llu %llu", control->operations.name, &s->increase_packets,
		   &s->growth, &s->kept, &s->min_window_packets, &s->max_window_packets, &s->slow_start,
		   &s->first_is_reno) != 8) {
		kfree(control);
		return -EINVAL;
	}
	return tcp_register_congestion_control(&control->operations);
}

static const struct kernel_param_ops add_operations = { .set = add };
module_param_cb(add, &add_operations, NULL, 0200);
