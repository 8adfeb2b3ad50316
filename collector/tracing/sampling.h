/* Sample a core's counters and its package's energy, about once a millisecond. */
#include "records.h"

INLINE long read_perf(u32 counter, struct perf_value *value)
{
	return perf_read(&perf_events, this_cpu() * (COUNTERS + 1) + counter, value, sizeof(*value));
}

INLINE u64 count_since(struct perf_value *before, u32 counter)
{
	struct perf_value now;
	u64 count, enabled_ns, running_ns;

	if (!(config.counter_mask & 1 << counter) || read_perf(counter, &now))
		return NOT_COUNTED;
	count = now.count - before->count;
	enabled_ns = now.enabled_ns - before->enabled_ns;
	running_ns = now.running_ns - before->running_ns;
	*before = now;
	if (!running_ns)
		return NOT_COUNTED;
	/* A counter that shared the hardware with others ran for only part of the interval. */
	return running_ns == enabled_ns ? count : count * ((enabled_ns << 16) / running_ns) >> 16;
}

INLINE long log_energy(u64 t_ns, int is_edge)
{
	u32 *package = lookup(&package_of_cpu, this_cpu());
	u64 *read_ns = package ? lookup(&energy_read_ns, *package) : 0;
	struct perf_value value;
	long error;

	if (!config.reads_energy || !read_ns || (!is_edge && t_ns < *read_ns + SAMPLE_NS))
		return 0;
	*read_ns = t_ns;
	if (!(error = read_perf(COUNTERS, &value)))
		log_point(&energy, ENERGY, t_ns, *package, 0, value.count);
	return error;
}

INLINE void wake(struct core *core, u64 t_ns)
{
	u64 since_ns = core->idle_since_ns;

	core->idle_since_ns = 0;
	if (since_ns && since_ns < t_ns)
		core->idle_ns += t_ns - since_ns;
}

INLINE void log_sample(struct core *core, u64 t_ns)
{
	struct sample *sample = reserve(&samples, sizeof(*sample), SAMPLES);

	/* The next sample covers the interval of a lost one. */
	if (!sample)
		return;
	sample->t_ns = t_ns;
	sample->cpu = this_cpu();
	sample->interval_ns = t_ns - core->sampled_ns;
	sample->busy_ns = sample->interval_ns > core->idle_ns ? sample->interval_ns - core->idle_ns : 0;
	for (int counter = 0; counter < COUNTERS; counter++)
		sample->counts[counter] = count_since(&core->counters[counter], counter);
	for (int state = 0; state < IDLE_STATES; state++) {
		sample->sleeps[state] = core->sleeps[state];
		core->sleeps[state] = 0;
	}
	core->sampled_ns = t_ns;
	core->idle_ns = 0;
	ring_submit(sample, NO_WAKEUP);
}

/* No timer of ours runs: a core is sampled when it is awake for its own reasons. */
INLINE void pass_by(struct core *core, u64 t_ns)
{
	wake(core, t_ns);
	if (t_ns < core->sampled_ns + SAMPLE_NS || !core->sampled_ns || core->is_sampling)
		return;
	*(volatile u8 *)&core->is_sampling = 1;
	/* An interrupt may have taken this sample since the test above. */
	if (t_ns >= *(volatile u64 *)&core->sampled_ns + SAMPLE_NS) {
		log_sample(core, t_ns);
		log_energy(t_ns, 0);
	}
	*(volatile u8 *)&core->is_sampling = 0;
}

/* The next three are only run by hand, but libbpf 0 wants a name after the slash. */

/* Fails if this core cannot read its package's energy. */
SEC("raw_tp/try_energy")
int try_energy(void *context)
{
	return log_energy(now_ns(), 1) != 0;
}

/* Run once on every core as the window opens. */
SEC("raw_tp/begin")
int begin(void *context)
{
	struct core *core = lookup(&cores, 0);
	u64 t_ns = now_ns();

	if (!core)
		return 1;
	for (int counter = 0; counter < COUNTERS; counter++)
		count_since(&core->counters[counter], counter);
	core->idle_since_ns = core->idle_ns = 0;
	core->sampled_ns = t_ns;
	log_energy(t_ns, 1);
	return 0;
}

/* And once more after it has closed. */
SEC("raw_tp/end")
int end(void *context)
{
	struct core *core = lookup(&cores, 0);
	u64 t_ns = now_ns();

	if (!core)
		return 1;
	wake(core, t_ns);
	log_sample(core, t_ns);
	log_leftover(core, t_ns);
	log_energy(t_ns, 1);
	return 0;
}
