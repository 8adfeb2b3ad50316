#include "common.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

void fail(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fputs("error: ", stderr);
	vfprintf(stderr, format, values);
	fputc('\n', stderr);
	exit(1);
}

static _Noreturn void print_help(const struct flag *flags)
{
	for (; flags->name; flags++) {
		printf("  %-17s %s Default: ", flags->name, flags->help);
		if (flags->text)
			printf("%s.\n", *flags->text);
		else
			printf("%g.\n", *flags->number);
	}
	exit(0);
}

static void read_number(const struct flag *flag, const char *word)
{
	char *end;
	double number = strtod(word, &end);
	bool is_within = number >= flag->least && number <= flag->most;

	if (end == word || *end || !is_within || (flag->is_whole && number != floor(number)))
		fail("%s: expected a %snumber from %.10g to %.10g, not '%s'.", flag->name,
		     flag->is_whole ? "whole " : "", flag->least, flag->most, word);
	*flag->number = number;
}

void read_flags(char **words, const struct flag *flags)
{
	for (; *words; words += 2) {
		const struct flag *flag = flags;

		if (!strcmp(*words, "--help"))
			print_help(flags);
		while (flag->name && strcmp(flag->name, *words))
			flag++;
		if (!flag->name)
			fail("there is no flag '%s'. --help lists them.", *words);
		if (!words[1])
			fail("%s needs a value.", *words);
		if (flag->text)
			*flag->text = words[1];
		else
			read_number(flag, words[1]);
	}
}

int64_t in_ns(struct timespec time) { return (int64_t)time.tv_sec * NS_PER_S + time.tv_nsec; }

int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return in_ns(now);
}

void sleep_ns(int64_t length_ns)
{
	nanosleep(&(struct timespec){length_ns / NS_PER_S, length_ns % NS_PER_S}, NULL);
}

void set_timer_slack(double slack_ns)
{
	if (slack_ns && prctl(PR_SET_TIMERSLACK, (unsigned long)slack_ns))
		fail("cannot set the timer slack: %s.", strerror(errno));
}

int udp_socket(const char *address, double port, struct sockaddr_in *parsed)
{
	int descriptor = socket(AF_INET, SOCK_DGRAM, 0);

	*parsed = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
	if (inet_pton(AF_INET, address, &parsed->sin_addr) != 1)
		fail("--address: expected an IPv4 address, not '%s'.", address);
	if (descriptor < 0)
		fail("cannot open a socket: %s.", strerror(errno));
	return descriptor;
}

static int ascending(const void *first, const void *second)
{
	float a = *(const float *)first, b = *(const float *)second;

	return (a > b) - (a < b);
}

void print_distribution(const char *prefix, float *values_us, size_t count)
{
	static const int percents[] = {50, 90, 95, 99};
	double sum_us = 0;

	if (!count)
		return;
	qsort(values_us, count, sizeof(*values_us), ascending);
	for (size_t at = 0; at < count; at++)
		sum_us += values_us[at];
	printf(", \"%smean_us\": %.3f", prefix, sum_us / count);
	for (size_t at = 0; at < sizeof(percents) / sizeof(*percents); at++)
		printf(", \"%sp%d_us\": %.3f", prefix, percents[at],
		       values_us[(count * percents[at] + 99) / 100 - 1]);
}
