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
struct visitor_key {
	union ovpn_endpoint remote;
	uint64_t session_id;
};

enum visitor_family {
	VISITOR_IPV4,
	VISITOR_IPV6,
	VISITOR_FAMILIES
};

struct visitor_address {
	struct ovpn_ip ip;	/* no family if it has none */
	struct ovpn_ip far;	/* the second argument of its ifconfig */
	unsigned int bits;	/* IPv6 */
	bool fixed;
	bool learned;		/* learn-address is owed a "delete" */
};

/* The check of one key's user name and password. */
struct visitor_login {
	struct sequence sequence;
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
struct visitor {
	struct visitor_key key;		/* first: the index compares visitors by it */
	bool indexed;
	struct visitor *prev, *next;
	struct server *server;
	struct connection *connection;	/* NULL once released */
	struct transport *stream;	/* TCP */
	uint64_t id;
	time_t since;
	enum roster_failure failure;	/* what a refusal now would count as */
	bool announced;			/* the observer knows of it */
	/* What the client that had its address had sent when this handshake began */
	uint64_t predecessor_rx_bytes;

	struct visitor_login login;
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
	struct sequence stay;
	bool review_due, gone, departed;
	struct config *config;		/* its own, once it has logged in */
	bool tried_default;		/* of client-config-dir */
	/* Config lines from client-connect and the management interface. */
	char *hook_lines, *managed_lines;
	struct tempfile *hook_output, *hook_verdict;
	bool owes_disconnect;
	struct env *parting_env;

	bool seated;			/* it counts for max-clients */
	uint32_t peer_id;
	bool leased;
	struct lease lease;
	struct visitor_address addresses[VISITOR_FAMILIES];
	struct claim *claims[CLAIM_SUBNET];
	struct subnet *subnets;

	bool admitted;			/* it carries data, and is on that list */
	struct proto_terms_push terms_push;
	bool welcome, push_wanted, pushed;
};

struct listener {
	struct server *server;
	struct transport *transport;
};

struct roster {
	struct roster_counts counts;
	roster_observer_fn observer;
	void *arg;
};

struct server {
	struct daemon *daemon;
	struct roster roster;
	struct listener listeners[CONFIG_MAX_LOCALS];
	struct proto_gate *gate;	/* UDP */
	struct pool *pool;
	struct pool_file *pool_file;
	struct crl_watch *crl_watch;
	bool stopping;

	/* Each visitor is on one list, oldest first. */
	struct visitor *waiting, *admitted;
	struct visitor *leaving;	/* without a connection */
	unsigned int leaving_count;
	struct timer *sweeper;		/* frees those */
	unsigned int visitors;
	unsigned int most_visitors;	/* since memory was last given back */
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
struct visitor *visitor_new(struct server *server, struct transport *transport,
			    const struct path *path,
			    const struct proto_admission *admission);
struct visitor *visitor_find(struct server *server, const struct path *path,
			     uint64_t session_id);
void visitor_mark_admitted(struct visitor *visitor);
/* Frees those of the server @arg whose last hook has ended. */
void visitors_sweep(void *arg);
/* Closes the connection, unless it is down already. @words may be NULL. */
void visitor_dismiss(struct visitor *visitor, const char *words,
		     const char *format, ...) __printf(3, 4);
/* Replaces its claim of that kind. Without memory, it dismisses the visitor. */
bool visitor_claim(struct visitor *visitor, enum claim_kind kind, const char *text);
void visitor_unclaim(struct visitor *visitor, enum claim_kind kind);
/* For a step to return: it is called again in a moment. */
bool visitor_poll(struct visitor *visitor, struct sequence *sequence);
/* From the end of its login until it is freed. */
const char *visitor_name(const struct visitor *visitor);

/* room.c. NULL if all are about to go anyway. */
struct visitor *room_choose_victim(struct visitor *waiting, const struct path *newcomer);

/* login.c */
bool login_is_required(const struct config *config);
void login_check(void *owner, const struct proto_hello *hello, bool rekey);
/* Tells it to wait, as connection_defer_login(), and lets it respond once. */
void login_challenge(struct visitor *visitor, unsigned int seconds, const char *info);
void login_take_response(struct visitor *visitor, const char *response);
void login_deny(struct visitor *visitor, const char *reason, const char *client_reason);
void login_end(struct visitor *visitor);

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
enum token_verdict token_judge(struct visitor *visitor);
void token_approved(struct visitor *visitor);
bool token_apply_own_limits(struct visitor *visitor);
void token_fill_env(const struct visitor *visitor, struct env *env);
/* Makes a fresh one and plans its renewal. False if there is to be none. */
bool token_issue(struct visitor *visitor, struct token_option *option);
/* @arg is the visitor. */
void token_renew(void *arg);

/* stay.c */
void stay_note_predecessor(struct visitor *visitor);
void stay_begin(void *owner, const struct proto_hello *hello);
/* Reads its config again, now or once it has been admitted. */
void stay_review(struct visitor *visitor);
void stay_end(struct visitor *visitor);
/* Tells it to try again later. */
void stay_turn_away(struct visitor *visitor, const char *reason);

/* profile.c: steps */
bool profile_read(struct visitor *visitor);
bool profile_run_connect_hook(struct visitor *visitor);
bool profile_await_connect_hook(struct visitor *visitor);
bool profile_apply_lines(struct visitor *visitor);
bool profile_run_disconnect_hook(struct visitor *visitor);

/* address.c: steps */
bool address_choose(struct visitor *visitor);
bool address_claim(struct visitor *visitor);
bool address_route(struct visitor *visitor);
bool address_learn(struct visitor *visitor);
bool address_forget(struct visitor *visitor);
bool address_is_claimed(void *server, const struct lease *lease);
/* Has @visitor wait for learn-address. @owner and @done may be NULL. */
void address_run_hook(struct visitor *visitor, const struct visitor *owner,
		      const char *operation, const char *address, hook_fn done);

/* subnet.c: steps that bring its routes into line with its iroutes */
bool subnets_drop(struct visitor *visitor);
bool subnets_add(struct visitor *visitor);
bool subnet_is_listed(const struct prefix_item *list, const struct ip_prefix *prefix);

/* push.c */
void push_if_due(struct visitor *visitor);

/* script.c */
/* The caller frees it. */
struct env *script_env(const struct visitor *visitor);
/* Ends a hook whose failure decides nothing. */
void script_warn(void *visitor, int status, const char *outcome);
struct tempfile *script_file(const struct visitor *visitor, const char *purpose,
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
void roster_tell(struct visitor *visitor, struct roster_notice notice);

/* reload.c */
bool server_reload(void *state, const struct config *fresh);
void server_reloaded(void *state);

/* server.c */
void server_recheck(void *state);
void server_stop_if_done(struct server *server);

static inline const struct config *visitor_config(const struct visitor *visitor)
{
	return visitor->config ?: visitor->server->daemon->config;
}

#endif
