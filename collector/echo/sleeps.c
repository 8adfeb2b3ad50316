/* How late a sleep ends, which bounds the vacation that Metronome can aim for. */
#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

int sleeps(char **words)
{
	double sleep_us = 10, count = 10000, slack_ns = 1;
	const struct flag flags[] = {
		{"--sleep-us", "The length to ask for.", &sleep_us, 0.001, 1e6},
		{"--count", "How many times.", &count, 1, 1e7, true},
		{"--slack-ns", "The timer slack; 0 for the kernel's.", &slack_ns, 0, 1e9, true},
		{0},
	};
	float *late_us;

	read_flags(words, flags);
	set_timer_slack(slack_ns);
	if (!(late_us = calloc(count, sizeof(*late_us))))
		fail("out of memory.");
	for (size_t at = 0; at < count; at++) {
		int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		sleep_ns(sleep_us * NS_PER_US);
		late_us[at] = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_US - sleep_us;
	}
	printf("{\"sleep_us\": %g, \"slack_ns\": %d", sleep_us, prctl(PR_GET_TIMERSLACK));
	print_distribution("late_", late_us, count);
	puts("}");
	free(late_us);
	return 0;
}
