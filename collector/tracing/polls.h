/* Tell the first poll after an interrupt from the later ones. */
#include "sampling.h"

/* The interrupt's queue, or null if it is not the interface's. */
INLINE int *our_queue(u64 *arguments) { return lookup(&queue_of_irq, arguments[0]); }

INLINE void await_poll(struct core *core, int queue, u64 t_ns)
{
	core->latest_irq_ns = t_ns;
	if (queue != NO_QUEUE)
		core->waiting_ns[queue & (QUEUE_SLOTS - 1)] = t_ns;
}

/* Several queues may interrupt one core before it polls any. */
INLINE u64 take_interrupt(struct core *core, s16 queue)
{
	u64 *waiting_ns = &core->waiting_ns[queue & (QUEUE_SLOTS - 1)];
	u64 irq_ns = core->latest_irq_ns;

	if (queue != NO_QUEUE && *waiting_ns > core->owner_ns)
		irq_ns = *waiting_ns;
	if (irq_ns == core->latest_irq_ns)
		core->latest_irq_ns = 0;
	return irq_ns;
}

struct poll {
	/* irq_ns is 0 unless this poll answers an interrupt. */
	u64 t_ns, irq_ns;
	s16 queue;
	int is_first;
};

/* From the arguments of napi_poll. False if the poll is not the interface's. */
INLINE int classify_poll(struct core *core, u64 *arguments, struct poll *poll)
{
	struct napi_struct *napi = (void *)arguments[0];
	int work = arguments[1], budget = arguments[2];

	/* The backlog and some drivers' queues belong to no device: their packets give them away. */
	if (!(core->traffic.rx_packets || is_ours(napi->dev)))
		return 0;
	poll->t_ns = now_ns();
	poll->queue = core->rx_queue - 1;
	core->rx_queue = 0;
	core->traffic.napi_polls++;
	poll->irq_ns = take_interrupt(core, poll->queue);
	if (poll->irq_ns + FIRST_POLL_NS < poll->t_ns)
		poll->irq_ns = 0;
	poll->is_first = poll->irq_ns || core->unfinished_napi != arguments[0];
	if (work >= budget)
		core->unfinished_napi = arguments[0];
	else if (core->unfinished_napi == arguments[0])
		core->unfinished_napi = 0;
	if (poll->irq_ns)
		core->owner_ns = poll->irq_ns;
	return 1;
}
