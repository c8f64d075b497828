// SPDX-License-Identifier: MIT
/* What can only be judged or worked out once every option has been read. */
#include <string.h>
#include <utlist.h>

#include "config/parser.h"
#include "config/textfile.h"
#include "util/text.h"

static void missing(struct parser *p, const char *text)
{
	p->at = (struct origin){ p->first_file ?: "command line", 0 };
	p->name = NULL;
	parser_error(p, "%s", text);
}

static void require(struct parser *p, const char *name, const char *text)
{
	if (!parser_given(p, name))
		missing(p, text);
}

static void conflict(struct parser *p, const char *one, const char *other)
{
	if (parser_given(p, other) && parser_given(p, one))
		parser_error(p, "cannot be used with '%s'; remove one of them",
			     other);
}

static void choose_role(struct parser *p)
{
	struct config *config = p->config;

	config->is_server = parser_given(p, "server") ||
			    parser_given(p, "server-ipv6");
	config->is_client = !config->is_server &&
			    (parser_given(p, "client") ||
			     (parser_given(p, "tls-client") &&
			      parser_given(p, "pull")));
	if (!config->is_server && !config->is_client) {
		missing(p, "no role is given; add 'client' or 'server NETWORK NETMASK' (point-to-point mode is not supported by this version)");
		return;
	}

	for (const struct option_spec *o = option_table; o->name; o++)
		if ((o->flags & (config->is_server ? OPT_CLIENT : OPT_SERVER)) &&
		    parser_given(p, o->name))
			parser_error(p, "has no place in a %s's options; remove it",
				     config->is_server ? "server" : "client");
}

static void finish_client(struct parser *p)
{
	struct config *config = p->config;
	struct remote *remote;

	require(p, "remote", "a client needs a server; add 'remote HOST PORT'");
	conflict(p, "nobind", "bind");
	conflict(p, "nobind", "local");
	if (config->lport)
		conflict(p, "nobind", "lport");
	config->bind = parser_given(p, "bind") || parser_given(p, "lport");

	DL_FOREACH(config->remotes, remote) {
		if (!remote->port)
			remote->port = config->rport;
		if (!remote->has_protocol)
			remote->protocol = config->protocol;
		if (remote->protocol.tcp_role == TCP_ROLE_SERVER) {
			p->at = remote->origin;
			p->name = "remote";
			parser_error(p, "a client cannot be a TCP server; use tcp-client");
		}
	}

	if (config->topology == TOPOLOGY_SUBNET &&
	    ip_netmask_len(&config->ifconfig_peer_or_mask) < 0 &&
	    parser_given(p, "ifconfig"))
		parser_error(p, "with 'topology subnet', give a netmask such as 255.255.255.0");
	if (!parser_given(p, "remote-cert-tls") && parser_given(p, "client"))
		parser_warn(p, "any client of the same CA can pose as the server; add 'remote-cert-tls server'");
}

static void load_material(struct parser *p)
{
	for (p->option = option_table; p->option->name; p->option++) {
		struct material *material = option_member(p);
		const char *problem;
		char *text;

		if (!(p->option->flags & OPT_INLINE) || !material->path ||
		    !parser_given(p, p->option->name))
			continue;

		text = textfile_read(material->path, &problem);
		if (text)
			material->text = parser_strdup(p, text);
		else
			parser_error(p, "cannot read '%s': %s", material->path,
				     problem);
		textfile_free(text);
	}
}

void parser_finish(struct parser *p)
{
	struct config *config = p->config;

	choose_role(p);
	if (config->is_server)
		parser_finish_server(p);
	if (config->is_client)
		finish_client(p);

	require(p, "dev", "no device is given; add 'dev tun'");
	if (config->dev && text_after(config->dev, "tap") &&
	    !parser_given(p, "dev-type") && parser_given(p, "dev"))
		parser_error(p, "tap (layer 2) is not supported; use 'dev tun' on both ends, and route between the networks");

	require(p, "ca", "no certificate authority is given; add 'ca FILE'");
	require(p, "cert", "no certificate is given; add 'cert FILE'");
	require(p, "key", "no private key is given; add 'key FILE'");
	conflict(p, "tls-crypt", "tls-auth");
	conflict(p, "ping", "keepalive");
	conflict(p, "ping-restart", "keepalive");
	if (config->tls_version_max &&
	    config->tls_version_max < config->tls_version_min &&
	    parser_given(p, "tls-version-max"))
		parser_error(p, "is below tls-version-min; change one of them");

	if (!config->ciphers[0])
		add_default_ciphers(p);
	load_material(p);
}
