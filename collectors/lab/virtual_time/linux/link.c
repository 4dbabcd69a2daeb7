// SPDX-License-Identifier: MIT OR GPL-2.0
/* Network devices of the kind `lossprint`, whose far end is the lab's link.
 *
 * A link in the guest's user space would cost two system calls for each packet. But this kernel is itself an ordinary
 * process, so it loads the link as a library and calls it. native/guest/src/lib.rs defines the calls.
 */

#include <linux/etherdevice.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/version.h>
#include <net/rtnetlink.h>

#define RTLD_NOW 2
#define PORTS 512

void *dlopen(const char *file, int mode);
void *dlsym(void *library, const char *name);
char *dlerror(void);

struct delivery {
	const u8 *frame;
	size_t length;
	/* Of each segment, if several were joined. */
	u16 segment_bytes;
	u16 port;
	/* The frame is for the device's own queue discipline, and not for a host. */
	bool outbound;
};

static bool (*link_open)(u64 origin);
static void (*link_transmit)(u64 now, u16 port, const u8 *frame, size_t length, u16 segment_bytes);
static bool (*link_receive)(u64 now, struct delivery *delivery);
static u64 (*link_deadline)(void);
static bool (*link_close)(void);

static struct net_device *ports[PORTS];
static struct hrtimer timer;
static bool running, delivering;

/* A device's port is the end of its MAC address. */
static u16 port_of(const struct net_device *device)
{
	return (device->dev_addr[4] << 8 | device->dev_addr[5]) % PORTS;
}

static void set_timer(void)
{
	ktime_t deadline = min_t(u64, link_deadline(), KTIME_MAX);

	if (!hrtimer_is_queued(&timer) || deadline < hrtimer_get_expires(&timer))
		hrtimer_start(&timer, deadline, HRTIMER_MODE_ABS_SOFT);
}

static void deliver(const struct delivery *delivery)
{
	struct net_device *device = ports[delivery->port];
	struct sk_buff *skb = netdev_alloc_skb_ip_align(device, max_t(size_t, delivery->length, 128));

	if (!skb)
		panic("lossprint: out of memory");
	skb_put_data(skb, delivery->frame, delivery->length);
	skb->protocol = eth_type_trans(skb, device);
	if (delivery->outbound) {
		skb_reset_network_header(skb);
		skb_push(skb, ETH_HLEN);
		skb->pkt_type = PACKET_OUTGOING;
		dev_queue_xmit(skb);
		return;
	}
	if (delivery->segment_bytes) {
		skb_shinfo(skb)->gso_size = delivery->segment_bytes;
		skb_shinfo(skb)->gso_segs = delivery->length / delivery->segment_bytes;
		skb_shinfo(skb)->gso_type = skb->protocol == htons(ETH_P_IP) ? SKB_GSO_TCPV4 : SKB_GSO_TCPV6;
	}
	skb->ip_summed = CHECKSUM_UNNECESSARY;
	netif_receive_skb(skb);
}

static enum hrtimer_restart deliver_all(struct hrtimer *unused)
{
	u64 now = ktime_get_ns();
	struct delivery delivery;

	delivering = true;
	while (link_receive(now, &delivery))
		deliver(&delivery);
	delivering = false;
	set_timer();
	return HRTIMER_NORESTART;
}

/* There is one CPU, and this never interrupts the timer nor the timer this, so the link needs no lock. */
static netdev_tx_t transmit(struct sk_buff *skb, struct net_device *device)
{
	static u8 frame[GSO_LEGACY_MAX_SIZE + ETH_HLEN];

	if (running && skb->len <= sizeof(frame)) {
		link_transmit(ktime_get_ns(), port_of(device), skb_header_pointer(skb, 0, skb->len, frame), skb->len,
			      skb_shinfo(skb)->gso_size);
		if (!delivering)
			set_timer();
	}
	dev_consume_skb_any(skb);
	return NETDEV_TX_OK;
}

static int open_port(struct net_device *device)
{
	ports[port_of(device)] = device;
	return 0;
}

static const struct net_device_ops device_operations = { .ndo_open = open_port, .ndo_start_xmit = transmit };

static void set_up(struct net_device *device)
{
	ether_setup(device);
	device->netdev_ops = &device_operations;
	device->needs_free_netdev = true;
	device->flags |= IFF_NOARP;
	device->priv_flags |= IFF_NO_QUEUE;
	device->features = NETIF_F_SG | NETIF_F_HW_CSUM | NETIF_F_RXCSUM | NETIF_F_ALL_TSO;
	device->max_mtu = ETH_MAX_MTU;
}

static struct rtnl_link_ops kind = { .kind = "lossprint", .setup = set_up };

/* Writing a moment of the monotonic clock, in nanoseconds, starts the link from then. Writing 0 stops it. */
static int set_origin(const char *text, const struct kernel_param *unused)
{
	void *library = dlopen("./link.so", RTLD_NOW);
	bool done;
	u64 origin;

	if (!library)
		panic("lossprint: %s", dlerror());
	if (kstrtou64(text, 10, &origin) || running == !!origin)
		return -EINVAL;
	link_open = dlsym(library, "link_open");
	link_transmit = dlsym(library, "link_transmit");
	link_receive = dlsym(library, "link_receive");
	link_deadline = dlsym(library, "link_deadline");
	link_close = dlsym(library, "link_close");
	hrtimer_cancel(&timer);
	local_bh_disable();
	done = origin ? link_open(origin) : link_close();
	running = done && origin;
	if (running)
		set_timer();
	local_bh_enable();
	return done ? 0 : -EIO;
}

static const struct kernel_param_ops origin_operations = { .set = set_origin };
module_param_cb(origin, &origin_operations, NULL, 0200);

static int __init start(void)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	timer.function = deliver_all;
#else
	hrtimer_setup(&timer, deliver_all, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
#endif
	return rtnl_link_register(&kind);
}
device_initcall(start);
