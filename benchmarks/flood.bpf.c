/* The collector's program, with a source of records that is faster than any link here. */
#include "../collector/tracing/trace.bpf.c"

SEC("raw_tp")
int flood(void *context)
{
	struct core *core = traced_core();

	for (int at = 0; core && at < 2000; at++) {
		core->traffic.rx_packets = 1;
		log_event(core, now_ns(), POLL, NO_QUEUE, 1);
	}
	return 0;
}
