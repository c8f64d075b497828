/* SPDX-License-Identifier: MIT */
/* OpenVPN's management interface: what its files share. */
#ifndef OPENVPND_MANAGE_MGMT_H
#define OPENVPND_MANAGE_MGMT_H

#include "manage/stream.h"
#include "runtime/daemon.h"

#define MANAGEMENT_VERSION 5

/* What is remembered, and sent as it happens to the sessions that ask. */
enum topic {
	TOPIC_STATE,
	TOPIC_LOG,
	TOPICS
};

struct history {
	struct history_entry *entries;	/* oldest first */
	unsigned int count;
};

/* A "client-auth" whose lines are still coming. */
struct verdict {
	bool open, too_long;
	uint64_t id;
	unsigned int key_id;
	char *config;
	size_t len;
};

struct session {
	struct session *prev, *next;
	struct mgmt *mgmt;
	struct stream *stream;
	bool admitted;
	bool is_owners;			/* root's, or of the console's @owner */
	unsigned int wrong_passwords;
	size_t unread_notices;		/* bytes, at most */
	bool follows[TOPICS];
	struct timer *bytecount;
	unsigned int bytecount_seconds;
	struct verdict verdict;
};

struct mgmt {
	struct daemon *daemon;
	struct stream_server *server;
	struct ovpn_ip tunnel_address;	/* where "management tunnel" listens */
	uid_t owner;			/* who started the daemon */
	bool on_loopback;
	/* When past wrong passwords will all be forgiven: of others, and of the owner. */
	uint64_t guesses_expire[2];
	uid_t client_uid;		/* -1 for any, */
	gid_t client_gid;		/* and so is this */
	struct session *sessions;	/* those that are admitted */
	struct history history[TOPICS];
	unsigned int verb, mute;
	char last_error[512];

	bool holds, held;
	unsigned int hold_seconds;
	const struct auth_query *auth_query;
	char *username;			/* the answer so far */
};

/* console.c: sessions */

/* Logs why it fails. mgmt_close() must follow either way. */
bool mgmt_open(struct mgmt *mgmt, struct daemon *daemon);
void mgmt_close(struct mgmt *mgmt);
/* The tunnel is up with this address. */
void mgmt_follow_tunnel(struct mgmt *mgmt, const struct ovpn_ip *address);

/* Sends a notice: ">@type:@text". One that has read none for too long is dropped. */
void session_notify(struct session *session, const char *type, const char *text);
/* The same for every session, with the text sanitised. */
void mgmt_notify(struct mgmt *mgmt, const char *type, const char *format, ...)
	__printf(3, 4);
/* Ends a notice with the variables of @env. */
void mgmt_notify_env(struct mgmt *mgmt, const char *type, const struct env *env);

#define reply_success(session, ...) stream_line((session)->stream, "SUCCESS: " __VA_ARGS__)
#define reply_error(session, ...)   stream_line((session)->stream, "ERROR: " __VA_ARGS__)

/* history.c */

/* It puts the time in front. */
void history_add(struct mgmt *mgmt, enum topic topic, const char *format, ...)
	__printf(3, 4);
void history_add_state(struct mgmt *mgmt, const struct state_change *change);
void history_free(struct history *history);

/* waiting.c: the daemon waits for a release or a password */

bool waiting_hold(struct mgmt *mgmt, unsigned int seconds);
void waiting_ask(struct mgmt *mgmt, const struct auth_query *auth_query);
/* Tells a session what is being waited for, if anything. */
void waiting_remind(struct session *session);
void waiting_forget_passwords(struct mgmt *mgmt);

/* clients.c: a server's clients */

/* Has the roster's notices sent to every session. */
void clients_observe(struct mgmt *mgmt);
/* Takes a line of the open verdict. */
void clients_take_line(struct session *session, const char *line);

/* commands.c */

void command_run(struct session *session, char *line);
/* Replies that @command does not apply now, unless @possible, which it returns. */
bool command_applies(struct session *session, const char *command, bool possible);

/* @args[0] is the command's name. They end with NULL, and none is missing. */
typedef void command_fn(struct session *session, char *const *args);

command_fn command_state, command_log;
command_fn command_hold, command_username, command_password;
command_fn command_kill, command_client_kill, command_client_auth;
command_fn command_client_auth_nt, command_client_deny, command_client_pending_auth;

#endif
