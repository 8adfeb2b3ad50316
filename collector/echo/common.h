/* What the three verbs share: flags, clocks, sockets and percentiles. */
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { BATCH = 32, NS_PER_US = 1000, NS_PER_S = 1000000000 };

/* A flag has a number between two bounds, or a text. A list of them ends with an empty one. */
struct flag {
	const char *name, *help;
	double *number, least, most;
	bool is_whole;
	const char **text;
};

void read_flags(char **words, const struct flag *flags);
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

int64_t in_ns(struct timespec time);
int64_t clock_ns(clockid_t clock);
void sleep_ns(int64_t length_ns);
/* For this thread, and those that it makes later. 0 keeps the default of 50 microseconds. */
void set_timer_slack(double slack_ns);

int udp_socket(const char *address, double port, struct sockaddr_in *parsed);

/* Prints JSON members such as `"p50_us": 12.5`, each after a comma. Sorts the values. */
void print_distribution(const char *prefix, float *values_us, size_t count);

int serve(char **words);
int load(char **words);
int sleeps(char **words);
