// SPDX-License-Identifier: MIT
/* One TCP flow that makes few system calls, and copies nothing to or from user space.
 * In User-Mode Linux, iperf3 would measure the cost of its own system calls.
 *
 *   ovpn-flow                    receives flows until it is killed
 *   ovpn-flow ADDRESS SECONDS    sends, and prints Mbit/s
 */

#include <arpa/inet.h>
#include <err.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#define PORT		21202
#define FILE_SIZE	(8 << 20)

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void receive(int listener, const struct sockaddr_in *address)
{
	int on = 1;

	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, (const void *)address, sizeof(*address)) || listen(listener, 1))
		err(1, "listen");
	puts("listening");
	fflush(stdout);

	for (;;) {
		int flow = accept(listener, NULL, NULL);

		if (flow < 0)
			err(1, "accept");
		while (recv(flow, NULL, 1 << 30, MSG_TRUNC | MSG_WAITALL) > 0)
			;
		close(flow);
	}
}

static double unacknowledged(int flow)
{
	int bytes;

	if (ioctl(flow, SIOCOUTQ, &bytes))
		err(1, "SIOCOUTQ");
	return bytes;
}

/* Returns the rate at which the receiver acknowledged, in Mbit/s. */
static double send_for(int flow, int file, double seconds)
{
	double bytes = unacknowledged(flow), start = now();

	while (now() < start + seconds) {
		off_t offset = 0;
		ssize_t sent = sendfile(flow, file, &offset, FILE_SIZE);

		if (sent < 0)
			err(1, "sendfile");
		bytes += (double)sent;
	}
	bytes -= unacknowledged(flow);
	return bytes * 8 / 1e6 / (now() - start);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int flow = socket(AF_INET, SOCK_STREAM, 0), file = memfd_create("flow", 0);
	double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;

	if (flow < 0 || file < 0)
		err(1, "open");
	if (argc == 1)
		receive(flow, &address);
	if (seconds <= 0 || !inet_aton(argv[1], &address.sin_addr))
		errx(2, "usage: ovpn-flow [ADDRESS SECONDS]");

	/* A hole would be one page of zeroes, which stays in the CPU's cache. */
	for (off_t offset = 0; offset < FILE_SIZE; offset += 1 << 16) {
		static const char block[1 << 16];

		if (pwrite(file, block, sizeof(block), offset) != sizeof(block))
			err(1, "write");
	}
	if (connect(flow, (const void *)&address, sizeof(address)))
		err(1, "connect");

	send_for(flow, file, seconds / 2);
	printf("%.1f\n", send_for(flow, file, seconds));
	return 0;
}
