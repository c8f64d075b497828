/* SPDX-License-Identifier: MIT */
/*
 * OpenVPN's management interface. A management client (struct mgmt_client) sends commands
 * and gets replies. It also gets real-time notifications, the lines that start with '>'.
 */
#ifndef OPENVPND_MANAGE_MGMT_H
#define OPENVPND_MANAGE_MGMT_H

#include "manage/keys.h"
#include "manage/stream.h"
#include "runtime/daemon.h"
#include "server/client_list.h"

#define MANAGEMENT_VERSION 5

/* The commands "state", "log" and "echo" each have a history. */
enum history_type {
	HISTORY_STATE,
	HISTORY_LOG,
	HISTORY_ECHO,
	HISTORY_TYPES
};

struct history {
	struct history_entry *entries;	/* oldest first */
	unsigned int count;
};

/* The arguments of a "client-auth" command, whose config lines follow up to END. */
struct mgmt_client_auth {
	bool reading, too_long;
	uint64_t id;			/* CID */
	unsigned int key_id;		/* KID */
	char *config;
	size_t len;
};

struct mgmt_client {
	struct mgmt_client *prev, *next;
	struct mgmt *mgmt;
	struct stream *stream;
	bool authenticated;		/* it gave the password, or none is needed */
	bool privileged;		/* it runs as root or as mgmt->owner_uid */
	unsigned int wrong_passwords;
	size_t notify_backlog;		/* upper bound on its unsent notifications, in bytes */
	bool realtime[HISTORY_TYPES];	/* "state on", "log on" and "echo on" */
	struct timer *bytecount;
	unsigned int bytecount_seconds;
	struct client_cursor bytecount_cursor;
	struct status_report *status;	/* its next command waits for this reply */
	struct mgmt_client_auth client_auth;
	struct mgmt_key_input key_input;
	unsigned int version;		/* from "version N" */
	unsigned int env_filter;	/* from "env-filter N" */
};

struct mgmt {
	struct daemon *daemon;
	struct stream_server *server;
	struct ovpn_ip tunnel_address;	/* where "management tunnel" listens */
	uid_t owner_uid;		/* the user who started the daemon */
	bool on_loopback;
	/*
	 * The rate limit on wrong passwords: when all past ones will have expired.
	 * Indexed by mgmt_client->privileged.
	 */
	uint64_t guesses_expire[2];
	uid_t client_uid;		/* management-client-user, or -1 */
	gid_t client_gid;		/* management-client-group, or -1 */
	struct mgmt_client *clients;	/* only the authenticated ones */
	struct history history[HISTORY_TYPES];
	unsigned int verb, mute;
	char last_error[512];		/* for ">FATAL:" */

	bool hold_flag;			/* management-hold, or "hold on" */
	bool held;			/* the daemon waits for "hold release" */
	unsigned int hold_seconds;
	const struct auth_query *query;	/* the pending ">PASSWORD:" request, or NULL */
	char *username;			/* from "username", until "password" follows */
	struct mgmt_keys keys;
};

/* mgmt.c: the socket, access control and notifications */

/* Logs why it fails. mgmt_close() must follow either way. */
bool mgmt_open(struct mgmt *mgmt, struct daemon *daemon);
void mgmt_close(struct mgmt *mgmt);
/* For "management tunnel": listens at @address, our tunnel address, if that is new. */
void mgmt_listen_in_tunnel(struct mgmt *mgmt, const struct ovpn_ip *address);

/* Sends ">@type:@text", or disconnects a client that has too many notifications unread. */
void mgmt_client_notify(struct mgmt_client *client, const char *type, const char *text);
/* Sanitises the formatted text, and sends it as a notification to every client. */
void mgmt_notify(struct mgmt *mgmt, const char *type, const char *format, ...)
	__printf(3, 4);
/* Sends a line ">@type:ENV,NAME=VALUE" for each variable, and then ">@type:ENV,END". */
void mgmt_notify_env(struct mgmt *mgmt, const char *type, const struct env *env);

#define reply_success(client, ...) stream_line((client)->stream, "SUCCESS: " __VA_ARGS__)
#define reply_error(client, ...)   stream_line((client)->stream, "ERROR: " __VA_ARGS__)

/* history.c: ">STATE:", ">LOG:" and ">ECHO:" */

/* Records a line with the time in front, and sends it to the clients that asked for that. */
void history_add(struct mgmt *mgmt, enum history_type type, const char *format, ...)
	__printf(3, 4);
void history_add_state(struct mgmt *mgmt, const struct state_change *change);
void history_free(struct history *history);

/* requests.c: ">HOLD:", ">PASSWORD:", ">NEED-OK:" and ">NEED-STR:" */

/* Implements mgmt_ops->hold(). */
bool mgmt_request_hold(struct mgmt *mgmt, unsigned int seconds);
/* Implements mgmt_ops->query_password(). */
void mgmt_request_password(struct mgmt *mgmt, const struct auth_query *query);
/* Sends @client the request whose answer the daemon is waiting for, if there is one. */
void mgmt_send_request(struct mgmt_client *client);
void mgmt_forget_passwords(struct mgmt *mgmt);

/* remotes.c: ">REMOTE:" and ">PROXY:" */

/* Sends @client the one that is pending, if any. */
void mgmt_send_target_request(struct mgmt_client *client);

/* vpn_clients.c: ">CLIENT:" */

/* On a server, subscribes to the events of the client list. */
void mgmt_observe_vpn_clients(struct mgmt *mgmt);
/* Takes a config line of the "client-auth" command that @client is sending, or its END. */
void mgmt_client_auth_add_line(struct mgmt_client *client, const char *line);

/* keys.c: ">PK_SIGN:", ">RSA_SIGN:", ">NEED-CERTIFICATE:" and ">PKCS11ID-" */

/* The signer of management-external-key. */
struct signer *mgmt_signer(struct mgmt *mgmt);
/* Implements mgmt_ops->query_certificate(). */
void mgmt_request_certificate(struct mgmt *mgmt, certificate_fn fn, void *arg);
/* Sends @client the pending request for a certificate or a signature, if there is one. */
void mgmt_send_key_request(struct mgmt_client *client);
/* Takes a line of the certificate or signature that @client is sending, or its END. */
void mgmt_key_input_add_line(struct mgmt_client *client, const char *line);

/* commands.c: the table of commands */

void command_run(struct mgmt_client *client, char *line);
/* Returns @supported. If that is false, replies that this mode does not support @command. */
bool command_check_mode(struct mgmt_client *client, const char *command, bool supported);
/* As in OpenVPN, text that is not a number counts as 0. */
unsigned int number_or_zero(const char *text);

/* @args has the command's name, at least its required parameters, and then NULL. */
typedef void command_fn(struct mgmt_client *client, char *const *args);

command_fn command_key_input, command_pkcs11_id, command_need, command_auth_retry;
command_fn command_state, command_log, command_echo;
command_fn command_hold, command_username, command_password;
command_fn command_remote, command_proxy, command_remote_entry_count, command_remote_entry_get;
command_fn command_kill, command_client_kill, command_client_auth;
command_fn command_push_update;
command_fn command_client_auth_nt, command_client_deny, command_client_pending_auth;

#endif
