/* SPDX-License-Identifier: MIT */
/*
 * Why a client's connection, or the daemon, has ended. The management interface
 * shows the reason with RECONNECTING and EXITING, and down scripts get it as $signal.
 */
#ifndef OPENVPND_UTIL_STOP_REASON_H
#define OPENVPND_UTIL_STOP_REASON_H

enum stop_reason {
	STOP_NONE,
	STOP_SIGTERM,
	STOP_SIGINT,
	STOP_SIGHUP,
	STOP_SIGUSR1,
	STOP_AUTH_FAILURE,
	STOP_AUTH_TOKEN_FAILURE,
	STOP_AUTH_TEMP_FAILURE,
	STOP_CONNECTION_FAILED,
	STOP_CONNECTION_RESET,
	STOP_INACTIVE,
	STOP_INIT_INSTANCE,
	STOP_NEEDS_TUN,
	STOP_PRIVSEP_LOST,
	STOP_PING_EXIT,
	STOP_PING_RESTART,
	STOP_PUSH_FAILED,
	STOP_REMOTE_EXIT,
	STOP_SERVER_RESTART,
	STOP_SERVER_HALT,
	STOP_SERVER_POLL,
	STOP_SESSION_TIMEOUT,
	STOP_TLS_ERROR,
	STOP_TUN_ABORT,
};

/* The text that OpenVPN uses, or NULL for STOP_NONE. */
const char *stop_reason_name(enum stop_reason reason);

#endif
