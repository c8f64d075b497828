// SPDX-License-Identifier: MIT
/*
 * Starts and kills a plugin's host. Only the first message, which the daemon sends while
 * it is root, says what to load. No later one can choose what runs as root.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/macros.h"
#include "plugin/host.h"
#include "plugin/supervisor.h"
#include "privsep/message.h"

/* How long the host may outlive the daemon, to close or abort its plugin. */
#define EXIT_WAIT_MS 2000

struct supervisor {
	struct plugin_message setup;
	int signals;		/* a signalfd for SIGCHLD */
	pid_t host;		/* or 0; it is also the id of its process group */
	uint64_t host_id;
	bool drop_root;
};

static void kill_host(const struct supervisor *supervisor)
{
	uid_t user = supervisor->setup.header.uid, own = geteuid();

	if (!supervisor->host)
		return;
	kill(-supervisor->host, SIGKILL);
	/* OpenVPN's own systemd units leave out CAP_KILL, but a user may signal its processes. */
	if (user == (uid_t)-1 || seteuid(user))
		return;
	kill(-supervisor->host, SIGKILL);
	if (seteuid(own))
		_exit(EXIT_FAILURE);
}

static void report_exit(const struct supervisor *supervisor, int status)
{
	const struct plugin_header header = {
		.op = PLUGIN_OP_EXITED, .id = supervisor->host_id, .value = status,
	};

	privsep_send_raw(PLUGIN_CONTROL_FD, &header, sizeof(header), -1);
}

static void __attribute__((noreturn)) run_host(const struct supervisor *supervisor, int socket)
{
	sigset_t none;

	setpgid(0, 0);
	prctl(PR_SET_NAME, "ovpn-plugin");
	close(PLUGIN_CONTROL_FD);
	close(supervisor->signals);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setlinebuf(stdout);
	plugin_host_serve(socket, &supervisor->setup, supervisor->drop_root);
	fflush(NULL);
	_exit(EXIT_SUCCESS);
}

static void start_host(struct supervisor *supervisor, uint64_t id, int socket)
{
	pid_t pid;

	kill_host(supervisor);
	pid = fork();
	if (!pid)
		run_host(supervisor, socket);
	supervisor->host = MAX(pid, 0);
	supervisor->host_id = id;
	if (pid > 0) {
		setpgid(pid, pid);
	} else {
		perror("cannot start its process");
		report_exit(supervisor, W_EXITCODE(EXIT_FAILURE, 0));
	}
}

static void reap_children(struct supervisor *supervisor)
{
	struct signalfd_siginfo unused;
	siginfo_t child;
	int status;

	if (read(supervisor->signals, &unused, sizeof(unused)) < 0)
		return;
	while (!waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) && child.si_pid) {
		bool is_host = child.si_pid == supervisor->host;

		/* End what the plugin has forked, before the group's id can be used again. */
		if (is_host)
			kill_host(supervisor);
		if (waitpid(child.si_pid, &status, 0) > 0 && is_host) {
			supervisor->host = 0;
			report_exit(supervisor, status);
		}
	}
}

/* Returns false if the daemon has gone. */
static bool handle_request(struct supervisor *supervisor)
{
	struct plugin_header header;
	int fd;

	if (!privsep_receive_raw(PLUGIN_CONTROL_FD, &header, sizeof(header), &fd))
		return false;
	if (header.op == PLUGIN_OP_START)
		start_host(supervisor, header.id, fd);
	else if (header.op == PLUGIN_OP_KILL)
		kill_host(supervisor);
	else if (header.op == PLUGIN_OP_DROP_ROOT)
		supervisor->drop_root = true;
	if (fd >= 0)
		close(fd);
	return true;
}

static int take_signals(void)
{
	/* A service manager may send these to the supervisor as well as to the daemon. */
	static const int blocked[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 };
	sigset_t set;
	int fd;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	for (size_t i = 0; i < ARRAY_SIZE(blocked); i++)
		sigaddset(&set, blocked[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return fd;
}

int plugin_supervise(void)
{
	static struct supervisor supervisor;
	struct pollfd fds[] = { { .events = POLLIN }, { PLUGIN_CONTROL_FD, .events = POLLIN } };

	prctl(PR_SET_NAME, PLUGIN_SUPERVISOR_NAME);
	closefrom(PLUGIN_CONTROL_FD + 1);
	supervisor.signals = take_signals();
	fds[0].fd = supervisor.signals;
	if (supervisor.signals < 0 ||
	    !plugin_message_receive(PLUGIN_CONTROL_FD, &supervisor.setup) ||
	    !supervisor.setup.argv[0])
		return EXIT_FAILURE;

	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0) {
		if (fds[0].revents)
			reap_children(&supervisor);
		if (fds[1].revents && !handle_request(&supervisor))
			break;
	}
	while (supervisor.host && poll(fds, 1, EXIT_WAIT_MS) > 0)
		reap_children(&supervisor);
	kill_host(&supervisor);
	return EXIT_SUCCESS;
}
