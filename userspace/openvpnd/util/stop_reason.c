// SPDX-License-Identifier: MIT
#include "util/stop_reason.h"

static const char *const names[] = {
	[STOP_SIGTERM] = "SIGTERM",
	[STOP_SIGINT] = "SIGINT",
	[STOP_SIGHUP] = "SIGHUP",
	[STOP_SIGUSR1] = "SIGUSR1",
	[STOP_AUTH_FAILURE] = "auth-failure",
	[STOP_AUTH_TOKEN_FAILURE] = "auth-failure (auth-token)",
	[STOP_AUTH_TEMP_FAILURE] = "auth-temp-failure",
	[STOP_CONNECTION_FAILED] = "connection-failed",
	[STOP_CONNECTION_RESET] = "connection-reset",
	[STOP_INACTIVE] = "inactive",
	[STOP_INIT_INSTANCE] = "init_instance",
	[STOP_NEEDS_TUN] = "needs-tun",
	[STOP_PRIVSEP_LOST] = "keeper-lost",
	[STOP_PING_EXIT] = "ping-exit",
	[STOP_PING_RESTART] = "ping-restart",
	[STOP_PUSH_FAILED] = "process-push-msg-failed",
	[STOP_REMOTE_EXIT] = "remote-exit",
	[STOP_SERVER_RESTART] = "server-pushed-connection-reset",
	[STOP_SERVER_HALT] = "server-pushed-halt",
	[STOP_SERVER_POLL] = "server_poll",
	[STOP_SESSION_TIMEOUT] = "session-timeout",
	[STOP_TLS_ERROR] = "tls-error",
	[STOP_TUN_ABORT] = "tun-abort",
};

const char *stop_reason_name(enum stop_reason reason)
{
	return names[reason];
}
