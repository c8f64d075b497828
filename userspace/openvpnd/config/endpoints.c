// SPDX-License-Identifier: MIT
/* Completes the local and remote addresses, and builds a config for each <connection> block. */
#include <string.h>
#include <utlist.h>

#include "config/endpoints.h"
#include "config/material.h"
#include "config/parser.h"

static void resolve_tcp_role(struct parser *p, struct protocol *protocol)
{
	const struct config *config = p->config;

	if (!protocol->tcp)
		return;
	if (protocol->tcp_role == TCP_ROLE_ANY)
		protocol->tcp_role = config->tls_server ? TCP_ROLE_SERVER :
							  TCP_ROLE_CLIENT;
	else if (config->is_server && protocol->tcp_role == TCP_ROLE_CLIENT)
		parser_error(p, "a server cannot be a TCP client; use tcp-server");
	else if (config->is_client && protocol->tcp_role == TCP_ROLE_SERVER)
		parser_error(p, "a client cannot be a TCP server; use tcp-client");
}

/* Checks for conflicts with "nobind", and sets config->bind if an option asks for binding. */
static void check_binding(struct parser *p)
{
	struct config *config = p->config;

	parser_conflict(p, "nobind", "bind");
	parser_conflict(p, "nobind", "local");
	if (config->lport)
		parser_conflict(p, "nobind", "lport");
	config->bind = parser_given(p, "bind") || parser_given(p, "lport") ||
		       parser_given(p, "local");
}

static void complete_local(struct parser *p, const struct config *config,
			   struct local_address *local)
{
	if (local->port == CONFIG_UNSET)
		local->port = config->lport;
	p->at = local->origin;
	p->name = "local";
	if (local->has_protocol)
		resolve_tcp_role(p, &local->protocol);
	else
		local->protocol = config->protocol;
}

/* A server listens on every "local". In the other roles only the last "local" counts. */
static void finish_locals(struct parser *p, struct config *config)
{
	struct local_address *local;

	if (config->is_server ||
	    (config->is_p2p && !parser_given(p, "nobind") &&
	     config->protocol.tcp_role != TCP_ROLE_CLIENT))
		config->bind = true;
	if (!config->bind)
		return;

	if (!config->is_server || !config->locals) {
		local = parser_alloc(p, sizeof(*local));
		if (!local)
			return;
		local->port = CONFIG_UNSET;
		if (config->locals)
			*local = *config->locals->prev;
		config->locals = NULL;
		DL_APPEND(config->locals, local);
	}
	DL_FOREACH(config->locals, local)
		complete_local(p, config, local);
	config->local = config->locals->host;
	if (config->is_server)
		return;
	config->lport = config->locals->port;
	if (config->locals->has_protocol)
		parser_error(p, "only a server names a protocol here; use 'proto'");
}

/* Whether @remote is from a <connection> block. */
static bool has_own_config(const struct parser *p, const struct remote *remote)
{
	return remote->config != p->config;
}

/*
 * Parses the block into p->config, saves the result as the remote's own config, and
 * restores p->config. merge_connection() completes the saved copy once all options have
 * been read.
 */
void set_connection(struct parser *p, char *const *args __always_unused)
{
	struct config *config = p->config;
	struct config *own = parser_alloc(p, sizeof(*own));
	struct config outer = *config;
	struct parser block = *p;

	if (!p->inline_text) {
		parser_error(p, "must be a block; put a 'remote' between <connection> and </connection>");
		return;
	}
	if (!own)
		return;

	config->locals = NULL;
	config->tls_auth = (struct material){};
	config->tls_crypt = (struct material){};
	config->tls_crypt_v2 = (struct material){};
	block.scope = SCOPE_CONNECTION;
	block.inline_text = NULL;
	parser_read_text(&block, p->inline_text, p->at);
	check_binding(&block);
	p->errors = block.errors;

	*own = *config;
	own->locals = own->locals ?: outer.locals;
	*config = outer;
	config->allocations = own->allocations;
	config->remotes = own->remotes;
	config->remote_count = own->remote_count;
	config->connect_retry_max = own->connect_retry_max;

	if (own->remote_count == outer.remote_count + 1)
		config->remotes->prev->config = own;
	else
		parser_error(p, "needs exactly one 'remote'; give each server a block of its own");
	p->connections++;
}

/*
 * @own is the config as it was at the end of its block. Keeps its per-remote options, and
 * takes all others from the final main config.
 */
static void merge_connection(struct parser *p, struct config *own)
{
	struct config block = *own;

	*own = *p->config;
	own->allocations = NULL;
	own->references = 0;
	own->base = p->config;

	own->protocol = block.protocol;
	own->locals = block.locals;
	own->local = NULL;
	own->lport = block.lport;
	own->rport = block.rport;
	own->bind = block.bind;
	own->bind_ipv6_only = block.bind_ipv6_only;
	own->may_float = block.may_float;
	own->mtu_disc = block.mtu_disc;
	own->tun_mtu = block.tun_mtu;
	own->link_mtu = block.link_mtu;
	apply_link_mtu(own);
	own->tun_mtu_max = block.tun_mtu_max ?: own->tun_mtu_max;
	own->has_mssfix = block.has_mssfix;
	own->mssfix = block.mssfix;
	own->fragment = block.fragment;
	own->max_packet_size = block.max_packet_size;
	own->exit_notify = block.exit_notify;
	own->connect_retry = block.connect_retry;
	own->connect_retry_cap = block.connect_retry_cap;
	own->has_connect_retry_cap = block.has_connect_retry_cap;
	own->connect_timeout = block.connect_timeout;
	own->proxy = block.proxy;
	own->key_direction = block.key_direction ?: own->key_direction;

	if (block.tls_auth.origin.source || block.tls_crypt.origin.source ||
	    block.tls_crypt_v2.origin.source) {
		own->tls_auth = block.tls_auth;
		own->tls_crypt = block.tls_crypt;
		own->tls_crypt_v2 = block.tls_crypt_v2;
		if (!!own->tls_auth.origin.source + !!own->tls_crypt.origin.source +
		    !!own->tls_crypt_v2.origin.source > 1)
			parser_error(p, "its block may have only one of tls-auth, tls-crypt and tls-crypt-v2; remove the others");
		load_control_keys(p, own);
	}
}

static void warn_of_late_defaults(struct parser *p)
{
	const struct remote *remote;

	DL_FOREACH(p->config->remotes, remote)
		if (!has_own_config(p, remote))
			return;
	for (unsigned int i = 0; i < p->given_count; i++) {
		const struct given_option *given = &p->given[i];

		if ((given->option->flags & OPT_INHERITED) &&
		    given->connections_before == p->connections &&
		    parser_given(p, given->option->name))
			parser_warn(p, "has no effect on the <connection> blocks above it; move it before them");
	}
}

void finish_connections(struct parser *p)
{
	struct remote *remote;

	if (!p->connections)
		return;
	warn_of_late_defaults(p);
	DL_FOREACH(p->config->remotes, remote) {
		struct config *own = (struct config *)remote->config;

		if (!has_own_config(p, remote))
			continue;
		p->at = remote->origin;
		p->name = "remote";
		merge_connection(p, own);
		own->protocol = remote->protocol;
		finish_locals(p, own);
	}
}

static void finish_remotes(struct parser *p)
{
	struct config *config = p->config;
	bool forced = config->remotes && parser_given(p, "proto-force");
	struct remote *remote, *next;

	DL_FOREACH_SAFE(config->remotes, remote, next) {
		if (!remote->port)
			remote->port = remote->config->rport;
		if (!remote->has_protocol)
			remote->protocol = remote->config->protocol;
		p->at = remote->origin;
		p->name = "remote";
		resolve_tcp_role(p, &remote->protocol);

		if (forced && remote->protocol.tcp != p->forced_protocol.tcp) {
			DL_DELETE(config->remotes, remote);
			config->remote_count--;
		}
	}
	if (forced && !config->remotes && parser_given(p, "proto-force"))
		parser_error(p, "leaves no remote; remove it, or add a remote of that protocol");
}

void finish_transport(struct parser *p)
{
	struct config *config = p->config;

	finish_remotes(p);
	/* In point-to-point mode, the protocol of the first "remote" overrides "proto". */
	if (config->is_p2p && config->remotes)
		config->protocol = config->remotes->protocol;
	else if (!config->remotes && parser_given(p, "proto"))
		resolve_tcp_role(p, &config->protocol);

	check_binding(p);
	finish_locals(p, config);
}
