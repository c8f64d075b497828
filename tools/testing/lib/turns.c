// SPDX-License-Identifier: MIT
/*
 * A library for LD_PRELOAD that watches the turns of a program's event loop. A turn lasts
 * from one wait for events on the first thread to the next. The figures go to the file that
 * OVPN_TURNS names, which ovpntest/turns.py reads and resets while the program runs.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/x509.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* In the order of NAMES in turns.py */
enum figure {
	CPU_NS,
	BUSY_NS,	/* the time on a CPU or blocked, but not that spent waiting for a CPU */
	SENDS,
	ADDRESSES,	/* that were formatted as text */
	FORKS,
	CRL_VERIFIES,
	CHAIN_VERIFIES,
	FIGURES
};

static struct {
	_Atomic uint64_t total;		/* on all threads; times only on the loop's */
	_Atomic uint64_t most;		/* in one turn */
} *figures;

static _Thread_local bool is_loop;
static uint64_t this_turn[FIGURES], cpu_at_start, busy_at_start;
static int schedstat;

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static uint64_t run_queue_ns(void)
{
	char text[96] = "", *rest;

	if (pread(schedstat, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	strtoull(text, &rest, 10);
	return strtoull(rest, NULL, 10);
}

/* The thread may lose its CPU between the two readings. */
static uint64_t busy_ns(void)
{
	uint64_t queued, now;

	do {
		queued = run_queue_ns();
		now = clock_ns(CLOCK_MONOTONIC);
	} while (queued != run_queue_ns());
	return now - queued;
}

static void count(enum figure figure, uint64_t amount)
{
	if (figures)
		figures[figure].total += amount;
	if (is_loop)
		this_turn[figure] += amount;
}

static void end_turn(void)
{
	if (!is_loop)
		return;
	if (cpu_at_start) {
		count(CPU_NS, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_at_start);
		count(BUSY_NS, busy_ns() - busy_at_start);
	}
	for (int i = 0; i < FIGURES; i++) {
		if (this_turn[i] > figures[i].most)
			figures[i].most = this_turn[i];
		this_turn[i] = 0;
	}
}

static int begin_turn(int result)
{
	int saved = errno;

	if (is_loop) {
		busy_at_start = busy_ns();
		cpu_at_start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	}
	errno = saved;
	return result;
}

static void __attribute__((constructor)) start(void)
{
	const char *path = getenv("OVPN_TURNS");
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	figures = mmap(NULL, FIGURES * sizeof(*figures), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (figures == MAP_FAILED)
		abort();
	close(fd);
	unsetenv("OVPN_TURNS");
	schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	is_loop = true;
}

/* The function that @name would be without this library. */
#define REAL(name) ({						\
	static typeof(name) *_Atomic real;			\
								\
	if (!real)						\
		real = (typeof(name) *)dlsym(RTLD_NEXT, #name);	\
	(typeof(name) *)real;					\
})

/* The names of the parameters in glibc's headers are reserved ones. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int epoll_wait(int fd, struct epoll_event *events, int size, int timeout)
{
	end_turn();
	return begin_turn(REAL(epoll_wait)(fd, events, size, timeout));
}

int epoll_pwait(int fd, struct epoll_event *events, int size, int timeout, const sigset_t *mask)
{
	end_turn();
	return begin_turn(REAL(epoll_pwait)(fd, events, size, timeout, mask));
}

/* Stock OpenVPN waits here, for its socket and its device at least. */
int poll(struct pollfd *fds, nfds_t size, int timeout)
{
	if (size < 2)
		return REAL(poll)(fds, size, timeout);
	end_turn();
	return begin_turn(REAL(poll)(fds, size, timeout));
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	count(SENDS, 1);
	return REAL(sendmsg)(fd, message, flags);
}

const char *inet_ntop(int family, const void *address, char *text, socklen_t size)
{
	count(ADDRESSES, 1);
	return REAL(inet_ntop)(family, address, text, size);
}

pid_t fork(void)
{
	pid_t pid = REAL(fork)();

	if (pid)
		count(FORKS, 1);
	else
		is_loop = false;
	return pid;
}

int X509_CRL_verify(X509_CRL *crl, EVP_PKEY *key)
{
	count(CRL_VERIFIES, 1);
	return REAL(X509_CRL_verify)(crl, key);
}

int X509_verify_cert(X509_STORE_CTX *store)
{
	count(CHAIN_VERIFIES, 1);
	return REAL(X509_verify_cert)(store);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
