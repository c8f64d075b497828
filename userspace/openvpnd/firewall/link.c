// SPDX-License-Identifier: MIT
/* Starts and stops ovpn-firewall, and passes requests and replies without blocking. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io.h"
#include "common/macros.h"
#include "firewall/link.h"
#include "privsep/message.h"
#include "privsep/privsep.h"
#include "util/log.h"

/* Far longer than the reload of a large firewall keeps a transaction waiting. */
#define REPLY_TIMEOUT_MS (90 * MSEC_PER_SEC)

static void give_up(struct firewall_link *link, const char *why)
{
	watch_set(link->watch, 0);
	timer_stop(link->timeout);
	link->broke(link->arg, why);
}

static void on_timeout(void *arg)
{
	struct firewall_link *link = arg;

	kill(link->pid, SIGKILL);
	give_up(link, "the helper ovpn-firewall does not answer");
}

static void on_readable(void *arg)
{
	struct firewall_link *link = arg;
	struct firewall_reply reply;
	int none;

	if (!privsep_receive_raw(link->socket, &reply, sizeof(reply), &none)) {
		give_up(link, "the helper ovpn-firewall has died");
	} else if (reply.kind == FIREWALL_FATAL) {
		give_up(link, reply.problem.text);
	} else {
		timer_stop(link->timeout);
		if (reply.kind == FIREWALL_WARNING) {
			log_error("%s", reply.problem.text);
			*reply.problem.text = '\0';
		}
		link->replied(link->arg, *reply.problem.text ? reply.problem.text : NULL);
	}
}

/* The name goes into the table's name and into a string, where nftables has no escapes. */
static bool is_plain_name(const char *name)
{
	while (isalnum((unsigned char)*name) || (*name && strchr("_-.", *name)))
		name++;
	return !*name;
}

static void run_helper(int socket, pid_t parent, const struct firewall_spec *spec,
		       const char *table)
{
	/* Whoever started a "daemon" may be waiting for the end of its output. */
	int nothing = spec->privileges->config->daemon ? open("/dev/null", O_RDWR) : -1;

	for (int fd = 0; fd <= STDERR_FILENO && nothing >= 0; fd++)
		dup2(nothing, fd);
	privsep_detach(socket, "ovpn-firewall");
	firewall_serve(socket, parent, spec, table);
	_exit(EXIT_SUCCESS);
}

int firewall_link_open(struct firewall_link *link, const struct firewall_spec *spec,
		       struct errmsg *cause)
{
	struct firewall_reply reply;
	pid_t parent = getpid();
	int ends[2];

	link->socket = -1;
	link->table_owner = -1;
	if (!is_plain_name(spec->device))
		return errmsg_set(cause, "nftables cannot name the device '%s'; give 'dev' only letters, digits, '_', '-' and '.'",
				  spec->device);
	snprintf(link->table, sizeof(link->table), "openvpnd_%s", spec->device);

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errmsg_set(cause, "cannot start ovpn-firewall: %m");
	link->socket = ends[0];
	link->pid = fork();
	if (!link->pid)
		run_helper(ends[1], parent, spec, link->table);
	close(ends[1]);
	if (link->pid < 0)
		return errmsg_set(cause, "cannot start ovpn-firewall: %m");
	if (!privsep_receive_raw(link->socket, &reply, sizeof(reply), &link->table_owner))
		return errmsg_set(cause, "ovpn-firewall died as it started");
	if (*reply.problem.text)
		return errmsg_set(cause, "%s", reply.problem.text);
	if (link->table_owner < 0)
		return errmsg_set(cause, "%s", strerror(EMFILE));

	link->watch = watch_new(spec->loop, link->socket, UV_READABLE, on_readable, link);
	link->timeout = timer_new(spec->loop, on_timeout, link);
	return link->watch && link->timeout ? 0 : errmsg_set(cause, "out of memory");
}

void firewall_link_close(struct firewall_link *link)
{
	const struct firewall_request stop = { .op = FIREWALL_STOP };
	int status = 0;

	watch_free(link->watch);
	timer_free(link->timeout);
	if (link->pid > 0) {
		/* A helper that does not get the request would wait for the daemon's end. */
		if (!privsep_send_raw(link->socket, &stop, sizeof(stop), -1))
			kill(link->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(link->pid, &status, 0));
	}
	if (status)
		forwarding_undo_if_unused();
	if (link->socket >= 0)
		close(link->socket);
	if (link->table_owner >= 0)
		close(link->table_owner);
}

int firewall_link_send(struct firewall_link *link, const struct firewall_request *request,
		       const void *data, size_t len)
{
	int fd = memfd_create("firewall", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : io_write_all(fd, data, len);

	if (!err && !privsep_send_raw(link->socket, request, sizeof(*request), fd))
		err = -errno;
	if (fd >= 0)
		close(fd);
	if (!err)
		timer_start(link->timeout, REPLY_TIMEOUT_MS);
	return err;
}
