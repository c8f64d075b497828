// SPDX-License-Identifier: MIT
/* Starts the daemon's parts in order, handles signals, and stops the parts in reverse. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/textfile.h"
#include "config/plane.h"
#include "credentials/crl.h"
#include "credentials/expiry.h"
#include "firewall/firewall.h"
#include "hooks/hook.h"
#include "main/external_cert.h"
#include "main/process.h"
#include "manage/manage.h"
#include "plugin/plugin.h"
#include "privsep/privsep.h"
#include "runtime/service.h"
#include "runtime/token.h"
#include "util/job.h"
#include "util/log.h"

static const int handled_signals[PROCESS_SIGNALS] = {
	SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2
};

static void stop_waiting(void *arg)
{
	((struct process *)arg)->waiting = false;
}

/* Runs the loop until process->waiting is cleared. Returns whether start-up may continue. */
static bool wait_unless_exiting(struct process *process)
{
	while (process->waiting && !process->exiting)
		uv_run(process->daemon.loop, UV_RUN_ONCE);
	return !process->exiting && !process->daemon.failed;
}

static void begin_exit(struct process *process, enum stop_reason why)
{
	struct daemon *daemon = &process->daemon;

	process->exiting = true;
	daemon->stop_reason = why;
	plugins_begin_exit();
	if (daemon->role_state)
		daemon->role->stop(daemon->role_state);
}

static void apply_process_options(struct daemon *daemon)
{
	const struct config *config = daemon->config;

	daemon->auth_retry = config->auth_retry;
	log_set_style(config->verb, config->mute, !config->suppress_timestamps);
	log_set_errors_to_stderr(config->errors_to_stderr);
	hooks_configure(daemon->loop, config);
	plugins_set_timeout(config->script_timeout);
}

/* Releases the old config. Code that still uses it holds a reference through config_derive(). */
static void apply_reload(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	struct config *old_config = process->reloaded_config;
	struct credentials old_credentials = daemon->credentials;

	process->reloaded_config = process->reload.config;
	daemon_set_config(daemon, process->reload.config);
	daemon->credentials = process->reload.credentials;
	apply_process_options(daemon);
	daemon->role->reloaded(daemon->role_state);
	if (daemon->config->is_server)
		tunnel_open(&daemon->tunnel, &(struct tunnel_spec){ daemon->config, .same = true },
			    NULL, NULL);

	process->reload.config = old_config;
	process->reload.credentials = old_credentials;
	crl_retire(old_credentials.crl, daemon->loop);
	reload_discard(&process->reload);
	manage_reloaded(daemon);
	log_event("the new configuration is in force");
}

static void start_reload(struct process *process)
{
	/* A reload that is under way may have read the files before they changed, so repeat it. */
	process->reload_pending = process->reload.busy || !process->daemon.role_state;
	if (process->reload_pending)
		return;
	service_reloading();
	reload_start(&process->reload, process->daemon.loop);
}

/* A client moves to tun when a connection needs it, but a server would lose all its clients. */
static bool plane_can_run(const struct daemon *daemon, const struct config *config)
{
	const struct tun_reason *reason = config_tun_reason(config);

	if (!reason || !config->is_server || daemon->dataplane->has_legacy_formats)
		return true;
	log_error("%s; restart the daemon instead, so that it uses tun", reason->text);
	return false;
}

static void end_reload(struct process *process, bool accepted)
{
	if (accepted) {
		apply_reload(process);
	} else {
		log_error("the reload failed; the old configuration stays in force");
		reload_discard(&process->reload);
	}
	service_reloaded();
	if (process->reload_pending)
		start_reload(process);
}

static void on_firewall_reloaded(void *arg, const char *problem)
{
	struct process *process = arg;

	process->reload.busy = false;
	if (process->exiting || !process->daemon.role_state) {
		reload_discard(&process->reload);
		return;
	}
	if (problem)
		log_error("%s", problem);
	end_reload(process, !problem);
}

static void on_reloaded(void *arg)
{
	struct process *process = arg;
	struct daemon *daemon = &process->daemon;
	const struct config *new_config = process->reload.config;
	const struct role *role = daemon->role;

	if (process->exiting || !daemon->role_state) {
		reload_discard(&process->reload);
		return;
	}

	if (!new_config || !reload_is_possible(daemon->config, new_config) ||
	    !plane_can_run(daemon, new_config) || !role->reload(daemon->role_state, new_config)) {
		end_reload(process, false);
	} else if (daemon->firewall) {
		/* This check comes last, since the rules are in force once they have passed it. */
		process->reload.busy = true;
		firewall_load(daemon->firewall, new_config, on_firewall_reloaded, process);
	} else {
		end_reload(process, true);
	}
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct process *process = handle->data;
	struct daemon *daemon = &process->daemon;

	if (number == SIGUSR1 && daemon->config->remap_usr1)
		number = daemon->config->remap_usr1 == USR1_AS_SIGHUP ? SIGHUP : SIGTERM;
	if (number == SIGTERM || number == SIGINT) {
		log_event("SIG%s received, exiting", sigabbrev_np(number));
		begin_exit(process, number == SIGTERM ? STOP_SIGTERM : STOP_SIGINT);
	} else if (process->exiting) {
		return;
	} else if (number == SIGHUP) {
		log_event("SIGHUP received, reloading");
		start_reload(process);
	} else if (number == SIGUSR1 && daemon->role_state) {
		log_event("SIGUSR1 received, restarting connections");
		daemon->stop_reason = STOP_SIGUSR1;
		daemon->role->restart(daemon->role_state);
	} else if (number == SIGUSR2) {
		manage_log_status(daemon);
	}
}

/* Called before the device is created, so that a signal cannot leave the device behind. */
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

static void on_key_password(void *arg, const char *const *parts)
{
	struct process *process = arg;

	if (parts)
		process->reload.key_password = strdup(parts[ANSWER_PASSWORD] ?: "");
	process->daemon.failed = !process->reload.key_password;
	process->waiting = false;
}

/* Asks for the password of an encrypted private key, if the credentials are not loaded yet. */
static bool unlock_key(struct process *process)
{
	struct daemon *daemon = &process->daemon;

	while (!daemon->credentials.tls) {
		process->waiting = true;
		auth_query_start(daemon, &(struct auth_query){
			.realm = "Private Key",
			.wants_password = true,
			.answered = on_key_password,
			.arg = process,
		});
		if (!wait_unless_exiting(process))
			return false;
		if (credentials_unlock(&daemon->credentials, daemon->config,
				       process->reload.key_password, log_report)) {
			expiry_warn_all(&daemon->credentials, log_report);
			break;
		}

		daemon_notify(daemon, "PASSWORD", "Verification Failed: 'Private Key'");
		credentials_free(&daemon->credentials);
		daemon->credentials = (struct credentials){};
		textfile_free(process->reload.key_password);
		process->reload.key_password = NULL;
		daemon->failed = daemon->auth_retry != AUTH_RETRY_INTERACT;
		if (daemon->failed)
			return false;
	}
	config_wipe_material(process->initial_config);
	return true;
}

static bool open_token(struct daemon *daemon)
{
	if (!config_uses_pkcs11(daemon->config))
		return true;
	daemon->token = token_new(daemon);
	if (daemon->token)
		daemon->signer = token_signer(daemon->token);
	else
		log_error("out of memory");
	return daemon->token;
}

/* Gets a certificate that is not in a file, and loads the credentials again with it. */
static bool fetch_certificate(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	struct external_cert *cert = &process->external_cert;

	if (!external_cert_is_needed(daemon->config))
		return true;
	*cert = (struct external_cert){ daemon, stop_waiting, .arg = process };
	process->waiting = true;
	external_cert_fetch(cert);
	if (!wait_unless_exiting(process))
		return false;

	process->reload.external_cert = cert->pem;
	credentials_free(&daemon->credentials);
	daemon->failed = !cert->pem ||
			 !credentials_load_with(&daemon->credentials, daemon->config, NULL,
						cert->pem, log_report);
	if (!daemon->failed)
		expiry_warn_all(&daemon->credentials, log_report);
	return !daemon->failed;
}

static void on_tunnel_opened(void *arg, enum tunnel_result result)
{
	struct process *process = arg;

	process->daemon.failed |= result != TUNNEL_DONE;
	process->waiting = false;
}

static void on_tunnel_closed(void *arg, enum tunnel_result result __always_unused)
{
	stop_waiting(arg);
}

static void run_role(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	void *state;

	daemon->role = daemon->config->is_server ? &server_role : &client_role;
	state = daemon->role->start(daemon);
	if (!state) {
		daemon->failed = true;
		return;
	}

	daemon->role_state = state;
	manage_role_started(daemon);
	if (daemon->config->is_server && !daemon_init_completed(daemon, daemon->config, NULL, NULL))
		begin_exit(process, STOP_NONE);
	else if (process->reload_pending)
		start_reload(process);
	uv_run(daemon->loop, UV_RUN_DEFAULT);
	daemon->role_state = NULL;
	daemon->role->destroy(state);
}

static void on_firewall_lost(void *arg)
{
	struct process *process = arg;

	process->daemon.failed = true;
	if (!process->exiting)
		begin_exit(process, STOP_NONE);
}

static void on_firewall_loaded(void *arg, const char *problem)
{
	struct process *process = arg;

	if (problem)
		log_error("cannot set up the firewall: %s", problem);
	process->daemon.failed |= !!problem;
	process->waiting = false;
}

static bool open_firewall(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	struct device_name device = daemon_device(daemon);

	if (!config_uses_firewall(daemon->config))
		return true;
	daemon->firewall = firewall_start(&(struct firewall_spec){
		.loop = daemon->loop,
		.privileges = &daemon->privileges,
		.device = device.s,
		.ifindex = daemon->dataplane->ifindex,
		.lost = on_firewall_lost,
		.arg = process,
	});
	daemon->failed = !daemon->firewall;
	process->waiting = daemon->firewall;
	if (daemon->firewall)
		firewall_load(daemon->firewall, daemon->config, on_firewall_loaded, process);
	/* Even on the way out, or the answer would end the wait for something else. */
	while (process->waiting)
		uv_run(daemon->loop, UV_RUN_ONCE);
	return !process->exiting && !daemon->failed;
}

/* A server configures its tunnel before it listens; a client does so once it has connected. */
static void run_with_tunnel(struct process *process)
{
	struct daemon *daemon = &process->daemon;

	process->waiting = daemon->config->is_server;
	if (daemon->config->is_server)
		tunnel_open(&daemon->tunnel, &(struct tunnel_spec){ .config = daemon->config },
			    on_tunnel_opened, process);
	if (wait_unless_exiting(process) && open_firewall(process))
		run_role(process);

	process->waiting = true;
	tunnel_close(&daemon->tunnel, false, daemon->stop_reason, on_tunnel_closed, process);
	while (process->waiting)
		uv_run(daemon->loop, UV_RUN_ONCE);
}

static void on_device_lost(void *arg)
{
	struct process *process = arg;

	process->daemon.failed = true;
	begin_exit(process, STOP_TUN_ABORT);
}

/* Only root can start another root helper, and without one a changed CRL cannot be read. */
static void on_privsep_lost(void *arg)
{
	struct process *process = container_of(arg, struct process, daemon);

	watch_set(process->daemon.privsep_watch, 0);
	log_error("the root helper ovpn-keeper has died or does not answer; exiting, since only a restart brings it back");
	process->daemon.failed = true;
	if (!process->exiting)
		begin_exit(process, STOP_PRIVSEP_LOST);
}

static void run_with_device(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	const struct dataplane_spec spec = {
		.loop = daemon->loop,
		.config = daemon->config,
		.lost = on_device_lost,
		.owner = process,
	};

	daemon->dataplane = dataplane_open(&spec);
	if (!daemon->dataplane) {
		daemon->failed = true;
		return;
	}
	daemon->network = network_new(daemon->loop, daemon->dataplane->ifindex);
	if (daemon->network) {
		daemon_attach(daemon);
		tunnel_reclaim(&daemon->tunnel);
		run_with_tunnel(process);
	} else {
		daemon->failed = true;
	}
	network_free(daemon->network);
	daemon->dataplane->ops->close(daemon->dataplane);
	firewall_stop(daemon->firewall);
	daemon->firewall = NULL;
	daemon->network = NULL;
	daemon->dataplane = NULL;
}

static void on_plugin_failed(void *arg)
{
	struct process *process = arg;

	process->daemon.failed = true;
	begin_exit(process, STOP_NONE);
	/* This may run from a timer, after which the loop would wait for its next event. */
	if (!process->daemon.role_state)
		uv_stop(process->daemon.loop);
}

static bool open_plugins(struct process *process)
{
	struct daemon *daemon = &process->daemon;
	struct env *env = daemon_env(daemon, daemon->config);
	const struct plugins_spec spec = {
		.loop = daemon->loop,
		.config = daemon->config,
		.privileges = &daemon->privileges,
		.envp = env_strings(env),
		.opened = stop_waiting,
		.failed = on_plugin_failed,
		.arg = process,
	};

	process->waiting = true;
	if (!plugins_start(&spec))
		on_plugin_failed(process);
	env_free(env);
	return wait_unless_exiting(process);
}

static void start_and_run(struct process *process)
{
	struct daemon *daemon = &process->daemon;

	if (open_plugins(process))
		process->waiting = daemon_hold(daemon, 0, stop_waiting, process);
	if (wait_unless_exiting(process) && fetch_certificate(process) && unlock_key(process))
		run_with_device(process);

	process->exiting = true;
	if (daemon->token)
		token_stop(daemon->token);
	auth_query_cancel(daemon);
	daemon_set_state(daemon, &(struct state_change){
		.name = "EXITING",
		.detail = stop_reason_name(daemon->stop_reason),
	});
}

bool process_run(struct process *process)
{
	struct daemon *daemon = &process->daemon;

	daemon->loop = uv_default_loop();
	if (!daemon->loop) {
		log_error("cannot start the event loop: %m");
		return false;
	}

	log_attach(daemon->loop);
	apply_process_options(daemon);
	log_event("openvpnd " OPENVPND_VERSION " starting");
	daemon->started = time(NULL);
	daemon->privsep_lost = on_privsep_lost;
	process->reload.done = on_reloaded;
	process->reload.arg = process;
	raise_descriptor_limit();
	catch_signals(process);

	if (open_token(daemon) && manage_start(daemon))
		start_and_run(process);
	else
		daemon->failed = true;
	manage_stop(daemon);
	while (hooks_pending() || jobs_pending())
		uv_run(daemon->loop, UV_RUN_ONCE);
	plugins_stop();
	token_free(daemon->token);
	free(process->external_cert.pem);
	reload_discard(&process->reload);
	service_end();
	watch_free(daemon->privsep_watch);
	privsep_stop();
	log_detach();

	/* One more iteration of the loop frees the handles that have been closed. */
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		uv_close((uv_handle_t *)&process->signals[i], NULL);
	uv_run(daemon->loop, UV_RUN_NOWAIT);
	return !daemon->failed;
}

int process_failure_status(const struct process *process)
{
	const struct daemon *daemon = &process->daemon;

	if (daemon->refused && daemon->config->refused_exit_status)
		return (int)daemon->config->refused_exit_status;
	return EXIT_FAILURE;
}
