/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_SERVER_SERVER_H
#define OPENVPND_SERVER_SERVER_H

#include "connection/connection.h"
#include "server/client_list.h"
#include "server/index.h"
#include "server/pool_file.h"
#include "server/sequence.h"
#include "util/log.h"

/* Connections that have not been admitted yet, or not any more. */
#define SERVER_MAX_WAITING 1024
/* How many of them a certificate protects: from one host, and with one subject. */
#define SERVER_HOST_SHARE 128
#define SERVER_SUBJECT_SHARE (SERVER_MAX_WAITING / 2)

/* Over UDP, a control packet belongs to the visitor with both of these. */
struct instance_key {
	union ovpn_endpoint remote;
	uint64_t session_id;
};

enum instance_family {
	INSTANCE_IPV4,
	INSTANCE_IPV6,
	INSTANCE_FAMILIES
};

struct instance_address {
	struct ovpn_ip ip;	/* no family if it has none */
	struct ovpn_ip far;	/* the second argument of its ifconfig */
	unsigned int bits;	/* IPv6 */
	bool fixed;
	bool learned;		/* learn-address is owed a "delete" */
};

/* The check of one key's user name and password. */
struct instance_auth {
	struct old_sequence old_sequence;
	unsigned int number;
	struct tempfile *control, *pending, *reason;
	struct hook *responder;	/* client-crresponse */
	char *username, *password;	/* mere claims, until every judge agrees */
	bool rekey, told_pending;
	bool challenged;	/* and no response has come since */
};

struct subnet;

/*
 * The server's side of one connection. It outlives the connection for as long
 * as its hooks take, and keeps its name and addresses meanwhile, so that their
 * next holder's hooks come after its own.
 */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by topic */
struct instance {
	struct instance_key key;	/* first: the index compares visitors by it */
	bool indexed;
	struct instance *prev, *next;
	struct server *server;
	struct connection *connection;	/* NULL once released */
	struct transport *stream;	/* TCP */
	uint64_t id;
	time_t since;
	enum client_failure failure;	/* what a refusal now would count as */
	bool announced;			/* the observer knows of it */
	/* What the client that had its address had sent when this handshake began */
	uint64_t predecessor_rx_bytes;

	struct instance_auth login;
	char *username;			/* of its last approved login, or NULL */
	struct proto_token token;
	enum proto_token_state token_state;	/* of its last login */
	/* Those that signed a token which it may still show, the newest first. */
	struct proto_token_key token_keys[4];
	unsigned int token_key_count;
	time_t token_boot_time;		/* by the wall clock that dates its token */
	bool has_token;
	struct timer *token_timer;

	/* Its arrival, any reviews, and its departure. */
	struct old_sequence stay;
	bool review_due, gone, departed;
	struct config *config;		/* its own, once it has logged in */
	bool tried_default;		/* of client-config-dir */
	/* Config lines from client-connect and the management interface. */
	char *hook_lines, *managed_lines;
	struct tempfile *hook_output, *hook_verdict;
	bool need_disconnect_hook;
	struct env *disconnect_env;

	bool seated;			/* it counts for max-clients */
	uint32_t peer_id;
	bool leased;
	struct lease lease;
	struct instance_address addresses[INSTANCE_FAMILIES];
	struct claim *claims[CLAIM_SUBNET];
	struct subnet *subnets;

	bool admitted;			/* it carries data, and is on that list */
	struct ncp_push ncp_push;
	bool welcome, push_wanted, pushed;
};

struct listener {
	struct server *server;
	struct transport *transport;
};

struct client_list {
	struct client_list_counts counts;
	client_list_observer_fn observer;
	void *arg;
};

struct server {
	struct daemon *daemon;
	struct client_list client_list;
	struct listener listeners[CONFIG_MAX_LOCALS];
	struct proto_cookie_ctx *cookie_ctx;	/* UDP */
	struct pool *pool;
	struct pool_file *pool_file;
	struct crl_watch *crl_watch;
	bool stopping;

	/* Each visitor is on one list, oldest first. */
	struct instance *waiting, *admitted;
	struct instance *leaving;	/* without a connection */
	unsigned int leaving_count;
	struct timer *sweeper;		/* frees those */
	unsigned int instances;
	unsigned int most_instances;	/* since memory was last given back */
	void *index;			/* tsearch(), which no keys can slow */
	struct claims claims;
	uint64_t next_id;
	unsigned int seats_taken;
	uint64_t peer_ids[OVPN_MAX_PEERS / 64];

	uint64_t rate_period_end;	/* connect-freq */
	unsigned int rate_count;
	/* Apart, so that junk cannot hide the refusal of a certificate or a login. */
	struct log_limit junk_limit, refusal_limit, login_limit;
};

/* listener.c. The first logs why it fails. */
bool listeners_open(struct server *server);
void listeners_close(struct server *server);

/* visitor.c. A stream is the visitor's, even if this returns NULL. */
struct instance *instance_new(struct server *server, struct transport *transport,
			      const struct path *path,
			      const struct proto_session_ids *session_ids);
struct instance *instance_find(struct server *server, const struct path *path,
			       uint64_t session_id);
void instance_mark_admitted(struct instance *instance);
/* Frees those of the server @arg whose last hook has ended. */
void instances_sweep(void *arg);
/* Closes the connection, unless it is down already. @words may be NULL. */
void instance_disconnect(struct instance *instance, const char *words,
			 const char *format, ...) __printf(3, 4);
/* Replaces its claim of that kind. Without memory, it dismisses the visitor. */
bool instance_index_add(struct instance *instance, enum claim_kind kind, const char *text);
void instance_index_remove(struct instance *instance, enum claim_kind kind);
/* For a step to return: it is called again in a moment. */
bool instance_poll(struct instance *instance, struct old_sequence *old_sequence);
/* From the end of its login until it is freed. */
const char *instance_name(const struct instance *instance);

/* room.c. NULL if all are about to go anyway. */
struct instance *pending_pick_eviction(struct instance *waiting, const struct path *newcomer);

/* login.c */
bool login_is_required(const struct config *config);
void login_check(void *owner, const struct key_method_msg *key_msg, bool rekey);
/* Tells it to wait, as connection_defer_login(), and lets it respond once. */
void login_challenge(struct instance *instance, unsigned int seconds, const char *info);
void login_take_response(struct instance *instance, const char *response);
void login_deny(struct instance *instance, const char *reason, const char *client_reason);
void login_end(struct instance *instance);

/* token.c */
enum token_verdict {
	TOKEN_REFUSED,		/* and the visitor dismissed */
	TOKEN_SUFFICES,
	TOKEN_UNDECIDED,
};

struct token_option {
	char text[sizeof("auth-token ") + PROTO_TOKEN_SIZE];
};

/* Of the login that is being checked. */
enum token_verdict auth_token_verify(struct instance *instance);
void token_approved(struct instance *instance);
bool token_apply_own_limits(struct instance *instance);
void token_fill_env(const struct instance *instance, struct env *env);
/* Makes a fresh one and plans its renewal. False if there is to be none. */
bool token_issue(struct instance *instance, struct token_option *option);
/* @arg is the visitor. */
void token_renew(void *arg);

/* stay.c */
void instance_note_predecessor(struct instance *instance);
void instance_connect(void *owner, const struct key_method_msg *key_msg);
/* Reads its config again, now or once it has been admitted. */
void instance_reload_ccd(struct instance *instance);
void instance_cleanup(struct instance *instance);
/* Tells it to try again later. */
void instance_reject_temp(struct instance *instance, const char *reason);

/* profile.c: steps */
bool ccd_read(struct instance *instance);
bool client_connect_run_hook(struct instance *instance);
bool client_connect_await_hook(struct instance *instance);
bool client_connect_apply_lines(struct instance *instance);
bool client_disconnect_run_hook(struct instance *instance);

/* address.c: steps */
bool address_choose(struct instance *instance);
bool address_claim(struct instance *instance);
bool address_route(struct instance *instance);
bool address_learn(struct instance *instance);
bool address_forget(struct instance *instance);
bool address_is_claimed(void *server, const struct lease *lease);
/* Has @instance wait for learn-address. @owner and @done may be NULL. */
void address_run_hook(struct instance *instance, const struct instance *owner,
		      const char *operation, const char *address, hook_fn done);

/* subnet.c: steps that bring its routes into line with its iroutes */
bool iroutes_drop(struct instance *instance);
bool iroutes_add(struct instance *instance);
bool iroute_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix);

/* push.c */
void push_if_due(struct instance *instance);

/* script.c */
/* The caller frees it. */
struct env *script_env(const struct instance *instance);
/* Ends a hook whose failure decides nothing. */
void script_warn(void *instance, int status, const char *outcome);
struct tempfile *script_file(const struct instance *instance, const char *purpose,
			     const char *content);
/* NULL if it cannot be read; else for textfile_free(). */
char *script_file_read(const struct tempfile *file);
/* The first character, or 0. */
char script_file_verdict(const struct tempfile *file);
/* After the first, the second tells an unused file from one that was emptied. */
bool script_file_backdate(const struct tempfile *file);
bool script_file_is_unused(const struct tempfile *file);
void script_file_drop(struct tempfile **file);

/* roster.c */
void client_list_notify(struct instance *instance, struct client_event notice);

/* reload.c */
bool server_reload(void *state, const struct config *fresh);
void server_reloaded(void *state);

/* server.c */
void server_recheck(void *state);
void server_stop_if_done(struct server *server);

static inline const struct config *instance_config(const struct instance *instance)
{
	return instance->config ?: instance->server->daemon->config;
}

#endif
