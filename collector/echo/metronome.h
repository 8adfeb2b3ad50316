/* Metronome's rule for the short sleep. A test holds it equal to models/policies/metronome.py. */

struct metronome {
	int threads;
	double target_vacation_us, smoothing;
	/* Rho: the arrival rate over the rate at which a thread drains the queue. */
	double load;
};

/* How long to sleep, in microseconds, having drained the queue. Call it with the lock held. */
double metronome_after_winning(struct metronome *state, double vacation_us, double busy_us);
