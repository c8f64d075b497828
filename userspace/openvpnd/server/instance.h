/* SPDX-License-Identifier: MIT */
/*
 * An instance is the server's side of one connection, from the first packet to the last
 * hook. It outlives the connection for as long as its hooks take. Meanwhile it keeps
 * its common name and its VPN addresses, so that the hooks of the next client that
 * gets them run after its own.
 */
#ifndef OPENVPND_SERVER_INSTANCE_H
#define OPENVPND_SERVER_INSTANCE_H

#include "connection/connection.h"
#include "netconf/published_routes.h"
#include "proto/push.h"
#include "proto/push_update.h"
#include "server/admission.h"
#include "server/client_list.h"
#include "server/disconnect.h"
#include "server/index.h"
#include "server/pool.h"
#include "server/steps.h"
#include "server/updates.h"

/*
 * States only advance. Any state from INSTANCE_HANDSHAKE to INSTANCE_ESTABLISHED may also
 * jump to INSTANCE_DISCONNECTING. A rekey or a reload changes no state.
 */
enum instance_state {
	INSTANCE_NEW,		/* only inside instance_new() */
	INSTANCE_HANDSHAKE,	/* TLS, and the check of its certificate and its login */
	INSTANCE_AUTHENTICATED,	/* client-config-dir is read, and duplicates are replaced */
	INSTANCE_CONNECTING,	/* it has a slot; client-connect runs, and it gets addresses */
	INSTANCE_ROUTING,	/* its data channel is open, and its routes are being added */
	INSTANCE_ESTABLISHED,	/* its options may be pushed */

	/* The connection's release and the last disconnect step come in either order. */
	INSTANCE_DISCONNECTING,	/* the connection is not released, and the steps still run */
	INSTANCE_LINGERING,	/* the steps are done; the connection is still to be released */
	INSTANCE_RELEASED,	/* the connection has been released; the steps still run */
	INSTANCE_FINISHED,	/* only while it is being freed */
};

/* Over UDP, a control packet belongs to the instance with its address and session id. */
struct instance_key {
	union ovpn_endpoint remote;
	uint64_t session_id;
};

/* The check of the user name and password that came with one key. See auth.c. */
struct instance_auth {
	struct steps steps;
	unsigned int handler;		/* of auth-user-pass-verify; the last one that was asked */
	struct auth_answer *answers;	/* of the handlers that have not accepted the login */
	struct auth_answer *challenger;	/* the one whose auth_pending_file was sent last */
	struct hook *crresponse_hook;
	char *username, *password;	/* as the client sent them, not yet verified */
	unsigned int number;		/* counts the logins; the management interface's KID */
	bool rekey;
	bool challenged;		/* AUTH_PENDING was sent, and no CR_RESPONSE has come */
};

/* For auth-gen-token. See auth_token.c. */
struct instance_token {
	struct proto_token current;
	bool has_current;
	enum proto_token_state state;	/* of the password of the last login */
	/* The keys that signed a token which the client may still send, the newest first. */
	struct proto_token_key keys[4];
	unsigned int key_count;
	time_t boot_time;		/* by the wall clock that the dates of @current follow */
	struct timer *renewal_timer;
};

enum instance_family {
	INSTANCE_IPV4,
	INSTANCE_IPV6,
	INSTANCE_FAMILIES
};

struct instance_address {
	struct ovpn_ip ip;		/* without a family if the client has no such address */
	struct ovpn_ip remote_netmask;	/* the second argument of ifconfig or ifconfig-ipv6 */
	unsigned int netbits;		/* for IPv6 */
	bool fixed;			/* by ifconfig-push or ifconfig-ipv6-push */
	bool learned;			/* learn-address accepted it, and must get a "delete" */
};

/* See address.c and iroute.c. */
struct instance_addresses {
	struct instance_address vpn[INSTANCE_FAMILIES];
	/* The next addresses or the last ones, which it holds if they have an entry: readdress.h */
	struct instance_address spare[INSTANCE_FAMILIES];
	struct index_entry *spare_entries[INSTANCE_FAMILIES];
	struct lease lease;
	bool has_lease;
	struct iroute_set *iroutes;	/* NULL until it has had one */
};

/* See ccd.c. */
struct instance_ccd {
	char *mgmt_lines;	/* the options that came with client-auth, or NULL */
	bool tried_default;	/* the file being read is DEFAULT */
	bool reload_due;	/* the file must be read again once the running steps end */
};

/* For client-connect and client-disconnect. See client_connect.c. */
struct instance_connect_hook {
	/* client_connect_config_file and client_connect_deferred_file */
	struct tempfile *config_file, *deferred_file;
	unsigned int round, handler;	/* who is being asked */
	bool deferred;			/* that plugin has deferred its answer */
	bool poll_due;
	char *returned;			/* the options in its return list, or NULL */
	char *lines;			/* the options from all handlers so far, or NULL */
	struct env *disconnect_env;	/* saved for the hooks that outlast the connection */
	unsigned int disconnect_handlers;
	/* For client_list_walk_leaving(), since the connection may be released first. */
	bool is_leaving;
	union ovpn_endpoint last_remote;
	struct traffic final_traffic;
};

/* See push.c. */
struct instance_push {
	struct ncp_push ncp;
	bool requested;		/* by PUSH_REQUEST or IV_PROTO_REQUEST_PUSH */
	bool sent;
	bool takes_updates;	/* it has had its PUSH_REPLY, and announces PUSH_UPDATE */
	struct push_digest digest;	/* of what it has been sent from its config */
	struct proto_pull redirects;	/* see redirects.h */
};

struct instance {
	struct instance_key key;	/* first, since server->udp_sessions compares by it */
	enum instance_state state;
	enum client_failure failure;	/* what a refusal now would be counted as */
	struct instance *prev, *next;
	struct server *server;
	struct connection *connection;	/* NULL from INSTANCE_RELEASED on */
	struct transport *stream;	/* NULL over UDP */
	struct index_entry *entries[INDEX_IROUTE];	/* its own in server->index, or NULL */
	uint64_t id;			/* the management interface's CID */
	time_t since;
	uint32_t peer_id;		/* from INSTANCE_CONNECTING on */
	bool in_udp_sessions;
	uint8_t disconnect_cause;	/* an enum disconnect_cause, from disconnect_mark() */
	bool announced;			/* an event has named it to the client list's observer */
	/* What an older client at this address and port had sent when this one began. */
	uint64_t predecessor_rx_bytes;

	struct steps steps;		/* those that connect it, reload it or disconnect it */
	struct config *config;		/* with its own options; NULL until ccd_read() */
	char *username;			/* of its last approved login, or NULL */

	struct admission_entry admission;
	struct instance_auth auth;
	struct instance_token token;
	struct instance_addresses addresses;
	struct firewall_member *member;	/* see groups.c; NULL without a firewall */
	struct route_owner published;
	struct instance_ccd ccd;
	struct instance_connect_hook connect_hook;
	struct instance_push push;
	struct instance_updates updates;
	struct plugin_client plugin_client;
};

/* Whether its data channel is open. */
static inline bool instance_is_admitted(const struct instance *instance)
{
	return instance->state == INSTANCE_ROUTING || instance->state == INSTANCE_ESTABLISHED;
}

static inline bool instance_is_down(const struct instance *instance)
{
	return instance->state >= INSTANCE_DISCONNECTING;
}

/* A TCP @transport becomes the instance's, and is closed if this returns NULL. */
struct instance *instance_new(struct server *server, struct transport *transport,
			      const struct path *path,
			      const struct proto_session_ids *session_ids);
/* Finds the instance that a UDP control packet belongs to, or returns NULL. */
struct instance *instance_find(struct server *server, const struct path *path,
			       uint64_t session_id);
/* Finds an instance by its @id, in whatever state, or returns NULL. */
struct instance *instance_find_id(struct server *server, uint64_t id);
/* Asserts that the transition exists, and updates the server's lists, counts and slots. */
void instance_set_state(struct instance *instance, enum instance_state state);

/*
 * Closes the connection, unless it is down already. @final_msg is a control message
 * for the client, or NULL; @format gives the reason for the log. When this returns, the
 * instance is down and has its disconnect steps in place of any others, but it has not
 * been freed. So any step or callback may disconnect any instance.
 */
void instance_disconnect(struct instance *instance, const char *final_msg,
			 const char *format, ...) __printf(3, 4);
/* Disconnects a client for which there is no slot or address, and has it try again later. */
void instance_reject_temp(struct instance *instance, const char *reason);
/* The same under overload, at any point before the client is admitted. */
void instance_reject_busy(struct instance *instance, const char *reason);

/* Replaces its entry of that kind. Without memory, this disconnects it and returns false. */
bool instance_index_add(struct instance *instance, enum index_kind kind, const char *text);
void instance_index_remove(struct instance *instance, enum index_kind kind);

/* As steps_poll(), but disconnects the instance if that fails. */
enum step_result instance_poll(struct instance *instance, struct steps *steps);
/* As steps_watch_files(), but disconnects the instance if that fails. */
bool instance_watch_files(struct instance *instance, struct steps *steps);
/* As steps_run_hook() on instance->steps, in the hook queue that suits its state. */
enum step_result instance_run_hook(struct instance *instance, struct hook_spec spec);

/* Its common name, or "UNDEF". */
const char *instance_name(const struct instance *instance);
/* Call it only once the client has sent its key method message. */
bool instance_is_openvpn_3(const struct instance *instance);
/* Its own config, or the server's while it has none. */
const struct config *instance_config(const struct instance *instance);

#endif
