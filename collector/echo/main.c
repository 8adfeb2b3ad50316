/* A reference for three ways to wait for packets. It uses the kernel's sockets: it is not DPDK. */
#include "common.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words)
{
	const char *verb = count > 1 ? words[1] : "";

	if (!strcmp(verb, "serve"))
		return serve(words + 2);
	if (!strcmp(verb, "load"))
		return load(words + 2);
	if (!strcmp(verb, "sleeps"))
		return sleeps(words + 2);
	fputs("Usage: udp-echo VERB [--help] [FLAG VALUE]...\n"
	      "  serve   Echo datagrams until SIGINT or SIGTERM.\n"
	      "  load    Send at random times, and report latency and loss.\n"
	      "  sleeps  Report how late a sleep ends.\n",
	      stderr);
	return strcmp(verb, "--help") ? 2 : 0;
}
