// SPDX-License-Identifier: MIT
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon.h"
#include "host/hook.h"
#include "host/job.h"
#include "host/log.h"

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 };

struct process {
	struct daemon daemon;
	const struct role *role;
	void *state;
	uv_signal_t signals[ARRAY_SIZE(handled_signals)];
};

static void report_to_stderr(bool fatal, const char *text)
{
	fprintf(stderr, "openvpnd: %s%s\n", fatal ? "" : "warning: ", text);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct process *process = handle->data;
	const char *name = sigabbrev_np(number);

	if (number == SIGTERM || number == SIGINT) {
		log_event("SIG%s received, exiting", name);
		process->role->stop(process->state);
	} else if (number == SIGUSR1) {
		log_event("SIG%s received, restarting connections", name);
		process->role->restart(process->state);
	} else {
		log_warn("SIG%s is not supported by this version, and is ignored",
			 name);
	}
}

static void on_device_lost(void *arg)
{
	struct process *process = arg;

	process->daemon.failed = true;
	process->role->stop(process->state);
}

/* From before the link exists: the loop delivers them once we are ready. */
static void catch_signals(struct process *process)
{
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
		uv_signal_t *handle = &process->signals[i];

		uv_signal_init(process->daemon.loop, handle);
		handle->data = process;
		uv_signal_start(handle, on_signal, handled_signals[i]);
	}
}

/* Each TCP client takes a descriptor. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static bool serve(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	const struct dataplane_spec spec = {
		.loop = daemon->loop,
		.config = daemon->config,
		.lost = on_device_lost,
		.owner = process,
	};

	daemon->dataplane = dataplane_open(&spec);
	if (!daemon->dataplane)
		return false;
	daemon->network = network_new(daemon->dataplane->ifindex);
	if (daemon->network)
		process->state = process->role->start(daemon);
	if (process->state) {
		uv_run(daemon->loop, UV_RUN_DEFAULT);
		process->role->destroy(process->state);
	}
	network_free(daemon->network);
	daemon->dataplane->ops->close(daemon->dataplane);
	return process->state && !daemon->failed;
}

static bool run(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	const struct config *config = daemon->config;
	bool ok;
	int err;

	err = log_open(config->verb, config->log_path, config->log_append);
	if (err) {
		log_error("cannot open the log '%s': %s", config->log_path,
			  strerror(-err));
		return false;
	}
	daemon->loop = uv_default_loop();
	if (!daemon->loop) {
		log_error("cannot start the event loop: %m");
		return false;
	}

	log_event("openvpnd " OPENVPND_VERSION " starting");
	process->role = config->is_server ? &server_role : &client_role;
	daemon->started = time(NULL);
	hooks_configure(config);
	raise_descriptor_limit();
	catch_signals(process);
	ok = serve(process);
	while (hooks_pending() || jobs_pending())
		uv_run(daemon->loop, UV_RUN_ONCE);

	/* One more turn frees the handles that have been closed. */
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		uv_close((uv_handle_t *)&process->signals[i], NULL);
	uv_run(daemon->loop, UV_RUN_NOWAIT);
	return ok;
}

static bool act_on(struct process *process, struct config *config)
{
	struct credentials *credentials = &process->daemon.credentials;
	bool ok;

	if (config->help) {
		config_print_help(stdout);
		return true;
	}
	if (config->version) {
		printf("openvpnd %s\n%s\n", OPENVPND_VERSION,
		       OpenSSL_version(OPENSSL_VERSION));
		return true;
	}

	process->daemon.config = config;
	ok = credentials_load(credentials, config, report_to_stderr);
	config_wipe_material(config);
	if (ok && config->check)
		puts("The configuration is valid.");
	else if (ok)
		ok = run(process);
	credentials_free(credentials);
	return ok;
}

int main(int argc, char **argv)
{
	struct process process = {};
	struct config *config;
	int status;

	if (argc < 2) {
		report_to_stderr(true, "no options are given; try 'openvpnd --config FILE' or 'openvpnd --help'");
		return EXIT_FAILURE;
	}
	config = config_parse(argc - 1, argv + 1, report_to_stderr);
	status = config && act_on(&process, config) ? EXIT_SUCCESS : EXIT_FAILURE;
	config_free(config);

	/* exit() would wait for a name look-up that is stuck in a thread. */
	if (process.daemon.loop && uv_loop_close(process.daemon.loop))
		_exit(status);
	return status;
}
