// SPDX-License-Identifier: MIT
/* Opens and closes the parts of manage/, and passes the daemon's events on to them. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "manage/ctl_socket.h"
#include "manage/manage.h"
#include "manage/metrics.h"
#include "manage/mgmt.h"
#include "manage/status.h"
#include "manage/status_log.h"
#include "privsep/file_writer.h"
#include "util/log.h"

struct manage {
	struct mgmt_ops mgmt_ops;
	struct daemon *daemon;
	/* Without "management", mgmt.daemon is NULL, and there are no clients and no hold. */
	struct mgmt mgmt;
	struct ctl_socket ctl_socket;
	struct stream_server *metrics;
	struct file_writer *status_file;
	struct timer *status_timer;
	struct status_report *status_report;	/* for @status_file */
	struct status_log status_log;
};

static struct manage *manage_of(struct mgmt_ops *mgmt_ops)
{
	return container_of(mgmt_ops, struct manage, mgmt_ops);
}

static void on_state(struct mgmt_ops *self, const struct state_change *change)
{
	struct manage *manage = manage_of(self);
	bool connected = !strcmp(change->name, "CONNECTED");

	if (connected || !strcmp(change->name, "RECONNECTING"))
		ctl_set_connected(&manage->ctl_socket, connected);
	if (!manage->mgmt.daemon)
		return;
	history_add_state(&manage->mgmt, change);
	if (connected)
		mgmt_listen_in_tunnel(&manage->mgmt,
				      change->ipv4.family ? &change->ipv4 : &change->ipv6);
}

static bool on_hold(struct mgmt_ops *self, unsigned int seconds)
{
	return mgmt_request_hold(&manage_of(self)->mgmt, seconds);
}

static void on_query_password(struct mgmt_ops *self, const struct auth_query *query)
{
	mgmt_request_password(&manage_of(self)->mgmt, query);
}

static void on_query_certificate(struct mgmt_ops *self, certificate_fn fn, void *arg)
{
	mgmt_request_certificate(&manage_of(self)->mgmt, fn, arg);
}

static void on_echo(struct mgmt_ops *self, const char *text)
{
	struct mgmt *mgmt = &manage_of(self)->mgmt;

	if (mgmt->daemon)
		history_add(mgmt, HISTORY_ECHO, "%s", text);
}

static void echo_config(struct manage *manage)
{
	const struct text_item *item;

	DL_FOREACH(manage->daemon->config->echo, item)
		on_echo(&manage->mgmt_ops, item->text);
}

static void on_notify(struct mgmt_ops *self, const char *type, const char *text)
{
	mgmt_notify(&manage_of(self)->mgmt, type, "%s", text);
}

static void on_up_down(struct mgmt_ops *self, bool up, const struct env *env)
{
	struct mgmt *mgmt = &manage_of(self)->mgmt;

	mgmt_notify(mgmt, "UPDOWN", up ? "UP" : "DOWN");
	mgmt_notify_env(mgmt, "UPDOWN", env);
}

static void on_log(void *arg, enum log_level level, const char *text)
{
	static const char *const flags[] = {
		[LOG_LEVEL_ERROR] = "N", [LOG_LEVEL_WARNING] = "W",
		[LOG_LEVEL_EVENT] = "I", [LOG_LEVEL_DETAIL] = "",
	};
	struct mgmt *mgmt = arg;

	if (level == LOG_LEVEL_ERROR)
		snprintf(mgmt->last_error, sizeof(mgmt->last_error), "%s", text);
	history_add(mgmt, HISTORY_LOG, "%s,%s", flags[level], text);
}

static void on_status_report(void *arg, char *text)
{
	struct manage *manage = arg;
	const struct config *config = manage->daemon->config;

	manage->status_report = NULL;
	if (text)
		file_writer_put(manage->status_file, text);
	if (config->status_interval)
		timer_start(manage->status_timer, config->status_interval * MSEC_PER_SEC);
}

static void write_status(void *arg)
{
	struct manage *manage = arg;
	const struct daemon *daemon = manage->daemon;

	if (!daemon->role_state)
		return;
	status_cancel(manage->status_report);
	manage->status_report = status_start(daemon, daemon->config->status_version, "\n",
					     on_status_report, manage);
}

static bool open_status_file(struct manage *manage)
{
	const struct daemon *daemon = manage->daemon;

	manage->status_file = file_writer_new(daemon->loop, daemon->config->status_path, 0600);
	manage->status_timer = timer_new(daemon->loop, write_status, manage);
	if (manage->status_file && manage->status_timer)
		return true;
	log_error("out of memory");
	return false;
}

static bool open_all(struct manage *manage)
{
	struct daemon *daemon = manage->daemon;

	if (daemon->config->management) {
		if (!mgmt_open(&manage->mgmt, daemon))
			return false;
		log_set_tap(on_log, &manage->mgmt);
		echo_config(manage);
		if (daemon->config->management_external_key)
			daemon->signer = mgmt_signer(&manage->mgmt);
	}
	if (daemon->config->metrics_host) {
		manage->metrics = metrics_open(daemon);
		if (!manage->metrics)
			return false;
	}
	return !daemon->config->status_path || open_status_file(manage);
}

bool manage_start(struct daemon *daemon)
{
	struct manage *manage = calloc(1, sizeof(*manage));

	if (!manage) {
		log_error("out of memory");
		return false;
	}
	manage->daemon = daemon;
	manage->mgmt_ops = (struct mgmt_ops){
		.state = on_state,
		.hold = on_hold,
		.query_password = on_query_password,
		.query_certificate = on_query_certificate,
		.echo = on_echo,
		.notify = on_notify,
		.up_down = on_up_down,
	};
	daemon->mgmt_ops = &manage->mgmt_ops;
	/* Read the time zone for the status now, before "chroot" hides it. */
	tzset();
	manage_reloaded(daemon);
	if (open_all(manage))
		return true;
	manage_stop(daemon);
	return false;
}

void manage_stop(struct daemon *daemon)
{
	struct manage *manage;

	if (!daemon->mgmt_ops)
		return;
	manage = manage_of(daemon->mgmt_ops);
	daemon->mgmt_ops = NULL;
	log_set_tap(NULL, NULL);
	if (manage->mgmt.daemon)
		mgmt_close(&manage->mgmt);
	ctl_socket_close(&manage->ctl_socket);
	stream_server_free(manage->metrics);
	status_log_close(&manage->status_log);
	status_cancel(manage->status_report);
	timer_free(manage->status_timer);
	file_writer_free(manage->status_file);
	free(manage);
}

void manage_role_started(struct daemon *daemon)
{
	struct manage *manage = manage_of(daemon->mgmt_ops);

	ctl_socket_open(&manage->ctl_socket, daemon);
	if (manage->mgmt.daemon)
		mgmt_observe_vpn_clients(&manage->mgmt);
	if (manage->status_file)
		write_status(manage);
}

void manage_reloaded(struct daemon *daemon)
{
	struct manage *manage = manage_of(daemon->mgmt_ops);

	manage->mgmt.verb = daemon->config->verb;
	manage->mgmt.mute = daemon->config->mute;
	echo_config(manage);
	if (manage->status_file)
		write_status(manage);
}

void manage_log_status(struct daemon *daemon)
{
	if (daemon->role_state)
		status_log_start(&manage_of(daemon->mgmt_ops)->status_log, daemon);
}
