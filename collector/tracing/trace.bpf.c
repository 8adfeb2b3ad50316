/* The hooks: log one interface's interrupts and polls, and sample the cores as they pass by. */
#include "nmap.h"

SEC("tp_btf/irq_handler_entry")
int on_interrupt(u64 *arguments)
{
	struct core *core = traced_core();
	int *queue;
	u64 t_ns;

	if (!core)
		return 0;
	t_ns = now_ns();
	if ((queue = our_queue(arguments))) {
		log_event(core, t_ns, INTERRUPT, *queue, 0);
		await_poll(core, *queue, t_ns);
	}
	pass_by(core, t_ns);
	return 0;
}

SEC("tp_btf/napi_poll")
int on_poll(u64 *arguments)
{
	struct core *core = traced_core();
	struct poll poll;

	if (!core || !classify_poll(core, arguments, &poll))
		return 0;
	/* Empty polls are only counted: a busy-polling thread makes millions. */
	if (poll.irq_ns || core->traffic.rx_packets) {
		if (poll.irq_ns || (!poll.is_first && poll.t_ns < core->owner_ns + LATER_POLLS_NS))
			log_event(core, core->owner_ns, POLL_OF_INTERRUPT, poll.queue, poll.is_first);
		else
			log_event(core, poll.t_ns, POLL, poll.queue, poll.is_first);
	}
	pass_by(core, poll.t_ns);
	return 0;
}

/* Add the further packets, and their headers, that a large one stands for on the wire. */
INLINE void count_segments(struct sk_buff *skb, u32 *packets, u32 *bytes)
{
	struct skb_shared_info *shared = (void *)(skb->head + skb->end);
	unsigned char *transport = skb->head + skb->transport_header;
	u32 header_bytes = 8, offloads = 0;
	u16 segments = 0;
	u8 tcp_length = 0;

	read_kernel(&segments, sizeof(segments), &shared->gso_segs);
	if (segments < 2)
		return;
	*packets += segments - 1;
	/* Some drivers leave it to the stack to find a received packet's headers. */
	if (skb->transport_header == (u16)~0 || transport < skb->data)
		return;
	read_kernel(&offloads, sizeof(offloads), &shared->gso_type);
	if (offloads & (GSO_TCP4 | GSO_TCP6)) {
		read_kernel(&tcp_length, sizeof(tcp_length), transport + 12);
		header_bytes = (tcp_length >> 4) * 4;
	}
	*bytes += (segments - 1) * (header_bytes + (u32)(transport - skb->data));
}

/* Counted where drivers hand packets over, before GRO merges them. */
INLINE int receive(u64 *arguments)
{
	struct sk_buff *skb = (void *)arguments[0];
	struct core *core;

	if (!is_ours(skb->dev) || !(core = traced_core()))
		return 0;
	core->traffic.rx_packets++;
	core->traffic.rx_bytes += skb->len;
	if (config.counts_rx_segments)
		count_segments(skb, &core->traffic.rx_packets, &core->traffic.rx_bytes);
	core->rx_queue = skb->queue_mapping;
	return 0;
}

#define ON_RECEIVE(tracepoint)                                                                     \
	SEC("tp_btf/" #tracepoint) int on_##tracepoint(u64 *arguments) { return receive(arguments); }

ON_RECEIVE(napi_gro_receive_entry)
ON_RECEIVE(napi_gro_frags_entry)
ON_RECEIVE(netif_receive_skb_entry)
ON_RECEIVE(netif_receive_skb_list_entry)
ON_RECEIVE(netif_rx_entry)

SEC("tp_btf/net_dev_start_xmit")
int on_transmit(u64 *arguments)
{
	struct sk_buff *skb = (void *)arguments[0];
	struct net_device *dev = (void *)arguments[1];
	struct core *core;

	if (!is_ours(dev) || !(core = traced_core()))
		return 0;
	/* The last sample's time is close enough, and spares reading the clock for every packet. */
	if (core->traffic_since_ns && core->traffic_since_ns != core->sampled_ns &&
	    !core->traffic.rx_packets)
		log_leftover(core, core->sampled_ns);
	core->traffic_since_ns = core->sampled_ns;
	core->traffic.tx_packets++;
	core->traffic.tx_bytes += skb->len;
	if (skb->len > dev->mtu)
		count_segments(skb, &core->traffic.tx_extra_packets, &core->traffic.tx_extra_bytes);
	return 0;
}

SEC("tp_btf/cpu_idle")
int on_idle(u64 *arguments)
{
	struct core *core = traced_core();
	u32 state = arguments[0];
	u64 t_ns;

	if (!core)
		return 0;
	t_ns = now_ns();
	pass_by(core, t_ns);
	/* Leaving a state is logged as state -1. */
	if (state >= IDLE_STATES)
		return 0;
	core->sleeps[state]++;
	core->traffic.sleep_entries++;
	if (core->traffic.tx_packets || core->traffic.rx_packets)
		log_leftover(core, t_ns);
	core->idle_since_ns = t_ns;
	return 0;
}

/* The scheduler's tick brings a core that is busy with other things past us. */
SEC("tp_btf/hrtimer_expire_entry")
int on_timer(u64 *arguments)
{
	struct core *core = traced_core();

	if (core)
		pass_by(core, now_ns());
	return 0;
}

SEC("tp_btf/cpu_frequency")
int on_frequency(u64 *arguments)
{
	if (config.is_on)
		log_point(&markers, MARKERS, now_ns(), arguments[1], FREQUENCY, (u32)arguments[0]);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	const char name[] = "ksoftirqd/";
	u16 cpu = 0;

#pragma unroll
	for (int at = 0; at < sizeof(name) - 1; at++)
		if (task->comm[at] != name[at])
			return 0;
#pragma unroll
	for (int at = sizeof(name) - 1; at < sizeof(name) + 3; at++) {
		if (!task->comm[at])
			break;
		cpu = cpu * 10 + task->comm[at] - '0';
	}
	if (config.is_on)
		log_point(&markers, MARKERS, now_ns(), cpu, KSOFTIRQD, 0);
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its structures. */
char licence[] SEC("license") = "Dual BSD/GPL";
