/* NMAP's monitor: count each core's packets by mode, and wake user space when NI_TH is passed.
 * A recording loads none of it. modes.py holds the same layouts. */
#include "polls.h"

/* Running totals: nothing resets them, so user space cannot race with a poll. */
struct modes {
	u64 interrupt_packets, polling_packets;
};

struct watched_core {
	struct modes total, at_interrupt;
	/* Neighbours must not share a cache line. */
	u64 padding[4];
};

struct notice {
	u64 t_ns;
	/* The totals before the interrupt whose polls passed the threshold. */
	struct modes before;
	u32 cpu;
};

MAP(MAP_ARRAY, MOST_CPUS, struct watched_core) watched SEC(".maps");
/* NI_TH. A notice sets it to NEVER, and user space sets it again once the burst is over. */
MAP(MAP_ARRAY, MOST_CPUS, u64) ni_packets SEC(".maps");
/* Room for a notice from every core. */
RING(MOST_CPUS * 64) notices SEC(".maps");

#define NEVER (~0ULL)

SEC("tp_btf/irq_handler_entry")
int nmap_interrupt(u64 *arguments)
{
	struct core *core = traced_core();
	int *queue;

	if (core && (queue = our_queue(arguments)))
		await_poll(core, *queue, now_ns());
	return 0;
}

SEC("tp_btf/napi_poll")
int nmap_poll(u64 *arguments)
{
	struct core *core = traced_core();
	struct watched_core *own;
	struct notice *notice;
	struct poll poll;
	u64 packets, *limit;

	if (!core || !classify_poll(core, arguments, &poll) || !(own = lookup(&watched, this_cpu())))
		return 0;
	packets = core->traffic.rx_packets;
	core->traffic.rx_packets = 0;
	if (poll.is_first) {
		own->at_interrupt = own->total;
		own->total.interrupt_packets += packets;
		return 0;
	}
	own->total.polling_packets += packets;
	limit = lookup(&ni_packets, this_cpu());
	if (!limit || own->total.polling_packets - own->at_interrupt.polling_packets <= *limit)
		return 0;
	if (!(notice = ring_reserve(&notices, sizeof(*notice), 0)))
		return 0;
	*limit = NEVER;
	*notice = (struct notice){poll.t_ns, own->at_interrupt, this_cpu()};
	ring_submit(notice, FORCE_WAKEUP);
	return 0;
}
