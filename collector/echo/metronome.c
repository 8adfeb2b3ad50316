#include "metronome.h"

double metronome_after_winning(struct metronome *state, double vacation_us, double busy_us)
{
	double cycle_us = vacation_us + busy_us, powers = 0;

	if (cycle_us > 0)
		state->load += state->smoothing * (busy_us / cycle_us - state->load);
	/* (1 - rho^M) / (1 - rho) as a sum, so that a load of 1 needs no care. */
	for (int thread = 0; thread < state->threads; thread++)
		powers = powers * state->load + 1;
	return state->threads * state->target_vacation_us / powers;
}
