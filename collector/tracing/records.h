/* The records, the maps, and how records are logged. records.py holds the same layouts. */
#include "kernel.h"

enum { COUNTERS = 4, IDLE_STATES = 10, QUEUE_SLOTS = 64, MOST_CPUS = 4096, MOST_PACKAGES = 64 };
enum { INTERRUPT, POLL_OF_INTERRUPT, POLL, LEFTOVER };
enum { FREQUENCY, KSOFTIRQD };
enum { EVENTS, SAMPLES, ENERGY, MARKERS, STREAMS };
enum { NO_QUEUE = -1 };

#define SAMPLE_NS 1000000
#define NOT_COUNTED (~0ULL)
/* Later polls stay with their interrupt for as long as one round of the softirq may last. */
#define LATER_POLLS_NS 2000000
#define FIRST_POLL_NS 100000000

struct traffic {
	u32 rx_packets, rx_bytes, tx_packets, tx_bytes;
	/* What segmentation offload adds on the wire. Some drivers count it, and some do not. */
	u32 tx_extra_packets, tx_extra_bytes;
	u32 napi_polls, sleep_entries;
};

struct event {
	u64 t_ns;
	u16 cpu;
	s16 queue;
	u8 kind, is_first_poll;
	struct traffic traffic;
};

struct sample {
	u64 t_ns, interval_ns, busy_ns, counts[COUNTERS];
	u16 cpu, sleeps[IDLE_STATES];
};

/* An energy reading or a marker. */
struct point {
	u64 t_ns, value;
	u16 lane, kind;
};

struct core {
	struct traffic traffic;
	u64 traffic_since_ns, unfinished_napi;
	/* The interrupt that polls belong to, the latest one, and those whose poll is still due. */
	u64 owner_ns, latest_irq_ns, waiting_ns[QUEUE_SLOTS];
	u64 sampled_ns, idle_since_ns, idle_ns;
	struct perf_value counters[COUNTERS];
	u16 sleeps[IDLE_STATES];
	/* The last packet's queue plus one, as the kernel keeps it; 0 if unknown. */
	u16 rx_queue;
	u8 is_sampling;
};

struct {
	u32 is_on, ifindex, netns, counter_mask, reads_energy, has_other_ports, counts_rx_segments;
} config;

RING(64 << 20) events SEC(".maps");
RING(16 << 20) samples SEC(".maps");
RING(1 << 20) energy SEC(".maps");
RING(4 << 20) markers SEC(".maps");
MAP(MAP_PER_CPU, 1, struct core) cores SEC(".maps");
MAP(MAP_HASH, 4096, int) queue_of_irq SEC(".maps");
/* Those of a bridge or bond besides config.ifindex. */
MAP(MAP_HASH, 1024, u32) other_ports SEC(".maps");
MAP(MAP_ARRAY, MOST_CPUS, u32) package_of_cpu SEC(".maps");
MAP(MAP_ARRAY, MOST_PACKAGES, u64) energy_read_ns SEC(".maps");
MAP(MAP_ARRAY, STREAMS, u64) lost SEC(".maps");
/* Each core's counters, then its package's energy. */
MAP(MAP_PERF_EVENTS, MOST_CPUS *(COUNTERS + 1), u32) perf_events SEC(".maps");

INLINE void *lookup(void *map, u32 key) { return map_lookup(map, &key); }

INLINE struct core *traced_core(void) { return config.is_on ? lookup(&cores, 0) : 0; }

INLINE int is_ours(struct net_device *dev)
{
	if (!dev || (dev->ifindex != config.ifindex &&
		     !(config.has_other_ports && lookup(&other_ports, dev->ifindex))))
		return 0;
	return dev->nd_net.net->ns.inum == config.netns;
}

INLINE void *reserve(void *ring, u64 size, u32 stream)
{
	void *record = ring_reserve(ring, size, 0);
	u64 *count;

	if (!record && (count = lookup(&lost, stream)))
		__sync_fetch_and_add(count, 1);
	return record;
}

INLINE void log_point(void *ring, u32 stream, u64 t_ns, u16 lane, u16 kind, u64 value)
{
	struct point *point = reserve(ring, sizeof(*point), stream);

	if (!point)
		return;
	*point = (struct point){t_ns, value, lane, kind};
	ring_submit(point, NO_WAKEUP);
}

/* An interrupt may cut into a poll, so it leaves the core's running sums alone. */
INLINE void log_event(struct core *core, u64 t_ns, u8 kind, s16 queue, u8 is_first_poll)
{
	struct event *event = reserve(&events, sizeof(*event), EVENTS);

	if (event) {
		*event = (struct event){t_ns, this_cpu(), queue, kind, is_first_poll};
		if (kind != INTERRUPT)
			event->traffic = core->traffic;
		ring_submit(event, NO_WAKEUP);
	}
	if (kind != INTERRUPT) {
		core->traffic = (struct traffic){};
		core->traffic_since_ns = 0;
	}
}

/* A core may send and never poll. The reader adds such packets to the next event of any core. */
INLINE void log_leftover(struct core *core, u64 t_ns)
{
	log_event(core, t_ns, LEFTOVER, NO_QUEUE, 0);
}
