/* The server. Its modes share the code that echoes, and differ only in how they wait. */
#include "common.h"
#include "metronome.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MOST_THREADS = 64, DATAGRAM_BYTES = 65536 };
/* A smaller change of the short sleep is not worth a marker. */
#define NOTICEABLE 0.1

static int queue;
static atomic_bool is_stopping;
static double long_sleep_us = 500, marker_ms;

static atomic_flag lock = ATOMIC_FLAG_INIT;
static atomic_uint_fast64_t lost_races;
/* These belong to the holder of the lock, or to the one thread of the other modes. */
static struct metronome rule;
static uint64_t packets, cycles;
static int64_t released_ns, vacation_sum_ns, busy_sum_ns;
static double short_sum_us;

/* How many datagrams it took. */
static int echo_batch(int wait_flag)
{
	static char payloads[BATCH][DATAGRAM_BYTES];
	struct sockaddr_in senders[BATCH];
	struct mmsghdr messages[BATCH];
	struct iovec parts[BATCH];
	int count;

	for (int at = 0; at < BATCH; at++) {
		parts[at] = (struct iovec){payloads[at], DATAGRAM_BYTES};
		messages[at].msg_hdr = (struct msghdr){.msg_name = &senders[at],
						       .msg_namelen = sizeof(*senders),
						       .msg_iov = &parts[at],
						       .msg_iovlen = 1};
	}
	count = recvmmsg(queue, messages, BATCH, wait_flag, NULL);
	if (count <= 0 || is_stopping)
		return 0;
	for (int at = 0; at < count; at++)
		parts[at].iov_len = messages[at].msg_len;
	/* A reply that cannot be sent is skipped, so that it does not take the rest with it. */
	for (int at = 0, sent; at < count; at += sent > 0 ? sent : 1)
		sent = sendmmsg(queue, messages + at, count - at, 0);
	packets += count;
	return count;
}

static void *block(void *unused)
{
	while (!is_stopping)
		echo_batch(MSG_WAITFORONE);
	return NULL;
}

static void *busy_poll(void *unused)
{
	while (!is_stopping)
		echo_batch(MSG_DONTWAIT);
	return NULL;
}

static void mark(int64_t t_ns, double short_us)
{
	static int64_t marked_ns;
	static double marked_us;

	if (t_ns - marked_ns < marker_ms * 1e6 ||
	    fabs(short_us - marked_us) < NOTICEABLE * marked_us)
		return;
	marked_ns = t_ns;
	marked_us = short_us;
	printf("{\"t_ns\": %" PRId64 ", \"marker\": \"metronome_sleep_us\", \"value\": %.2f}\n",
	       t_ns, short_us);
}

/* One busy period. Gives the short sleep. */
static double drain(void)
{
	int64_t won_ns = clock_ns(CLOCK_MONOTONIC), vacation_ns = won_ns - released_ns, busy_ns;
	double short_us;

	while (echo_batch(MSG_DONTWAIT))
		;
	released_ns = clock_ns(CLOCK_MONOTONIC);
	busy_ns = released_ns - won_ns;
	short_us = metronome_after_winning(&rule, (double)vacation_ns / NS_PER_US,
					   (double)busy_ns / NS_PER_US);
	cycles++;
	vacation_sum_ns += vacation_ns;
	busy_sum_ns += busy_ns;
	short_sum_us += short_us;
	if (marker_ms)
		mark(released_ns, short_us);
	return short_us;
}

static void *take_turns(void *unused)
{
	while (!is_stopping) {
		double sleep_us = long_sleep_us;

		if (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) {
			lost_races++;
		} else {
			sleep_us = drain();
			atomic_flag_clear_explicit(&lock, memory_order_release);
		}
		sleep_ns(sleep_us * NS_PER_US);
	}
	return NULL;
}

typedef void *(*loop)(void *);

static loop loop_of(const char *mode)
{
	if (!strcmp(mode, "blocking"))
		return block;
	if (!strcmp(mode, "busy_poll"))
		return busy_poll;
	if (!strcmp(mode, "metronome"))
		return take_turns;
	fail("--mode: expected blocking, busy_poll or metronome, not '%s'.", mode);
}

/* Gives the port that it got. */
static int listen_on(const char *address, double port)
{
	struct sockaddr_in own;
	socklen_t size = sizeof(own);

	queue = udp_socket(address, port, &own);
	if (bind(queue, (void *)&own, size) || getsockname(queue, (void *)&own, &size))
		fail("cannot listen on %s:%g: %s.", address, port, strerror(errno));
	return ntohs(own.sin_port);
}

static void report(int64_t start_ns, int64_t start_cpu_ns)
{
	printf("{\"packets\": %" PRIu64 ", \"time_s\": %.6f, \"cpu_s\": %.6f", packets,
	       (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_S,
	       (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns) / NS_PER_S);
	if (cycles)
		printf(", \"won_races\": %" PRIu64 ", \"lost_races\": %" PRIuFAST64
		       ", \"mean_vacation_us\": %.3f, \"mean_busy_us\": %.3f"
		       ", \"mean_short_sleep_us\": %.3f",
		       cycles, (uint_fast64_t)lost_races,
		       (double)vacation_sum_ns / cycles / NS_PER_US,
		       (double)busy_sum_ns / cycles / NS_PER_US, short_sum_us / cycles);
	puts("}");
}

int serve(char **words)
{
	const char *mode = "metronome", *address = "127.0.0.1";
	double port = 9000, threads = 3, vacation_us = 10, smoothing = 0.05, slack_ns = 1;
	const struct flag flags[] = {
		{"--mode", "blocking, busy_poll or metronome.", .text = &mode},
		{"--address", "Where to listen.", .text = &address},
		{"--port", "0 takes a free one.", &port, 0, 65535, true},
		{"--threads", "Metronome's M.", &threads, 1, MOST_THREADS, true},
		{"--vacation-us", "Its target between busy periods.", &vacation_us, 0.1, 1e5},
		{"--long-sleep-us", "Its T_L, after a lost race.", &long_sleep_us, 0.1, 1e6},
		{"--smoothing", "The newest cycle's weight in the load.", &smoothing, 1e-6, 1},
		{"--slack-ns", "The timer slack; 0 for the kernel's.", &slack_ns, 0, 1e9, true},
		{"--marker-ms", "Between printed changes of T_S; 0 for none.", &marker_ms, 0, 1e6},
		{0},
	};
	pthread_t workers[MOST_THREADS];
	int64_t start_cpu_ns, start_ns;
	int received, error;
	sigset_t stops;
	loop work;

	read_flags(words, flags);
	if ((work = loop_of(mode)) != take_turns)
		threads = 1;
	rule = (struct metronome){threads, vacation_us, smoothing};
	port = listen_on(address, port);
	set_timer_slack(slack_ns);
	/* The workers inherit the mask, so no signal cuts a sleep short. */
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	start_ns = released_ns = clock_ns(CLOCK_MONOTONIC);
	flockfile(stdout);
	for (int at = 0; at < threads; at++)
		if ((error = pthread_create(&workers[at], NULL, work, NULL)))
			fail("cannot start a thread: %s.", strerror(error));
	printf("{\"mode\": \"%s\", \"port\": %g}\n", mode, port);
	fflush(stdout);
	funlockfile(stdout);

	sigwait(&stops, &received);
	is_stopping = true;
	/* This wakes a blocked receiver, though it reports an error for a socket with no peer. */
	shutdown(queue, SHUT_RD);
	for (int at = 0; at < threads; at++)
		pthread_join(workers[at], NULL);
	report(start_ns, start_cpu_ns);
	return 0;
}
