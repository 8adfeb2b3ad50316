/* An open loop: Poisson arrivals, whatever the server does. */
#include "common.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 1472, BUFFER_BYTES = 32 << 20, GREETING_MS = 20 };
#define LEAST_BYTES sizeof(struct header)
#define MOST_REQUESTS 2e8
#define GREETING UINT64_MAX
#define UNANSWERED -1

struct header {
	uint64_t number;
	/* On the wall clock, since the kernel stamps arrivals with that one. */
	int64_t sent_ns;
};

static int server_link;
static float *latencies_us;
static size_t sent, answered;
static bool is_greeted;

static void send_request(uint64_t number, size_t size_bytes)
{
	static char payload[MOST_BYTES];

	memcpy(payload, &(struct header){number, clock_ns(CLOCK_REALTIME)}, sizeof(struct header));
	/* A refusal shows as loss. */
	send(server_link, payload, size_bytes, 0);
}

/* Latency ends at the kernel's stamp, so it leaves out how long this process took to look. */
static void take_replies(void)
{
	for (;;) {
		_Alignas(struct cmsghdr) char stamp[CMSG_SPACE(sizeof(struct timespec))];
		struct header header;
		struct timespec arrival;
		struct msghdr message = {.msg_iov = &(struct iovec){&header, sizeof(header)},
					 .msg_iovlen = 1,
					 .msg_control = stamp,
					 .msg_controllen = sizeof(stamp)};
		ssize_t size_bytes = recvmsg(server_link, &message, MSG_DONTWAIT);

		if (size_bytes < 0)
			return;
		if ((size_t)size_bytes < sizeof(header) || !CMSG_FIRSTHDR(&message))
			continue;
		is_greeted = true;
		if (header.number >= sent || latencies_us[header.number] != UNANSWERED)
			continue;
		memcpy(&arrival, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(arrival));
		latencies_us[header.number] = fmax(0, in_ns(arrival) - header.sent_ns) / NS_PER_US;
		answered++;
	}
}

static void await_replies(int limit_ms)
{
	poll(&(struct pollfd){server_link, POLLIN}, 1, limit_ms);
	take_replies();
}

static bool greet(double limit_s)
{
	int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + limit_s * NS_PER_S;

	for (;;) {
		send_request(GREETING, LEAST_BYTES);
		await_replies(GREETING_MS);
		if (is_greeted || clock_ns(CLOCK_MONOTONIC) > end_ns)
			return is_greeted;
		/* A closed port is refused at once. */
		sleep_ns(GREETING_MS * 1000000);
	}
}

static void connect_to(const char *address, double port)
{
	struct sockaddr_in server;
	int on = 1, buffer_bytes = BUFFER_BYTES;

	server_link = udp_socket(address, port, &server);
	/* Drops here would pass for the server's loss. Only root may exceed rmem_max. */
	if (setsockopt(server_link, SOL_SOCKET, SO_RCVBUFFORCE, &buffer_bytes, sizeof(int)))
		setsockopt(server_link, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(int));
	if (setsockopt(server_link, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)) ||
	    connect(server_link, (void *)&server, sizeof(server)))
		fail("cannot reach %s:%g: %s.", address, port, strerror(errno));
}

/* A sender that falls behind catches up, but never runs past the end. */
static void send_all(double rate_rps, double duration_s, size_t most, size_t size_bytes)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC), end_ns = now_ns + duration_s * NS_PER_S;
	int64_t due_ns = now_ns;

	for (; sent < most && now_ns < end_ns; now_ns = clock_ns(CLOCK_MONOTONIC)) {
		if (now_ns < due_ns) {
			sleep_ns((due_ns < end_ns ? due_ns : end_ns) - now_ns);
			continue;
		}
		latencies_us[sent] = UNANSWERED;
		send_request(sent++, size_bytes);
		due_ns -= llround(log(1 - drand48()) / rate_rps * NS_PER_S);
		if (sent % BATCH == 0)
			take_replies();
	}
}

static void report(double duration_s)
{
	size_t kept = 0;

	for (size_t at = 0; at < sent; at++)
		if (latencies_us[at] != UNANSWERED)
			latencies_us[kept++] = latencies_us[at];
	printf("{\"requests\": %zu, \"sent_requests\": %zu, \"time_s\": %g, \"achieved_rps\": %.1f",
	       answered, sent, duration_s, answered / duration_s);
	if (sent)
		printf(", \"loss_pct\": %.6g", 100.0 * (sent - answered) / sent);
	print_distribution("", latencies_us, kept);
	puts("}");
}

int load(char **words)
{
	const char *address = "127.0.0.1";
	double port = 9000, rate_rps = 10000, duration_s = 1, size_bytes = 64, seed = 0;
	double wait_s = 10, linger_ms = 200, most;
	const struct flag flags[] = {
		{"--address", "The server's.", .text = &address},
		{"--port", "The server's.", &port, 1, 65535, true},
		{"--rate-rps", "The mean rate.", &rate_rps, 0.01, 1e8},
		{"--duration-s", "0 only waits for the server.", &duration_s, 0, 86400},
		{"--bytes", "Of a request.", &size_bytes, LEAST_BYTES, MOST_BYTES, true},
		{"--seed", "Of the times of sending.", &seed, 0, INT32_MAX, true},
		{"--wait-s", "For the server's first answer.", &wait_s, 0, 3600},
		{"--linger-ms", "How long to wait for the last replies.", &linger_ms, 0, 1e6},
		{0},
	};
	int64_t end_ns;

	read_flags(words, flags);
	if (rate_rps * duration_s > MOST_REQUESTS)
		fail("over %.0f requests: lower --rate-rps or --duration-s.", MOST_REQUESTS);
	/* Far more than chance adds to the mean. */
	most = rate_rps * duration_s * 1.1 + 1000;
	if (!(latencies_us = calloc(most, sizeof(*latencies_us))))
		fail("out of memory.");
	connect_to(address, port);
	if (!greet(wait_s))
		fail("no answer from %s:%g in %g s.", address, port, wait_s);
	if (!duration_s)
		return 0;
	set_timer_slack(1);
	srand48(seed);
	send_all(rate_rps, duration_s, most, size_bytes);
	end_ns = clock_ns(CLOCK_MONOTONIC) + linger_ms * 1e6;
	do
		await_replies(1);
	while (answered < sent && clock_ns(CLOCK_MONOTONIC) < end_ns);
	report(duration_s);
	return 0;
}
