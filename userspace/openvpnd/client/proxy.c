// SPDX-License-Identifier: MIT
/* Asks the proxy for the server, and acts on its answer. */
#include "client/client.h"
#include "client/proxy.h"
#include "client/socket.h"
#include "transport/proxy.h"

void attempt_proxy_start(struct attempt *attempt)
{
	struct client *client = attempt->client;
	const struct target *target = &client->target;
	const struct host_name host = client_server_name(client);
	struct proxy_request request = {
		.type = target->proxy.type,
		.host = host.s,
		.port = target->port,
		.udp = !client_protocol(client)->tcp,
		.over_ipv6 = attempt->proxy.sa.sa_family == AF_INET6,
		.http = target->proxy.http,
	};

	/* The management interface or a reload may name a proxy that the config lacked. */
	if (request.udp && !client->daemon->dataplane->has_legacy_formats) {
		if (client->daemon->config->dco) {
			attempt_fail(attempt, "the module cannot send UDP through a SOCKS proxy; use tcp, or start the daemon again without 'dco'",
				     STOP_INIT_INSTANCE);
			return;
		}
		attempt_repeat_on_tun(attempt);
		attempt_fail(attempt, "the module cannot send UDP through a SOCKS proxy; reconnecting on tun",
			     STOP_NEEDS_TUN);
		return;
	}
	proxy_login_fill(&client->proxy_login, &request);
	transport_proxy_start(attempt->sock->transport, &request);
}

/* Replaces the attempt's stream with a UDP socket that sends through the proxy's relay. */
static bool use_relay(struct attempt *attempt, const struct proxy_handshake *handshake,
		      struct errmsg *cause)
{
	struct client_socket *sock = attempt->sock;
	const union ovpn_endpoint relay = transport_relay_endpoint(sock->transport, handshake);
	struct transport *udp = client_socket_open_udp(sock, &relay, cause);

	if (!udp)
		return false;
	if (!transport_use_relay(udp, sock->transport, handshake)) {
		transport_close(udp);
		errmsg_set(cause, "out of memory");
		return false;
	}
	sock->transport = udp;
	attempt->path.remote = relay;
	log_event("the proxy relays UDP at %s", endpoint_text(&relay).s);
	tunnel_set_remote(&attempt->client->daemon->tunnel, &relay);
	return true;
}

void attempt_proxy_done(struct attempt *attempt, const struct proxy_handshake *handshake)
{
	struct client *client = attempt->client;
	struct errmsg cause = handshake->cause;

	if (handshake->status == PROXY_OPEN) {
		proxy_login_accepted(&client->proxy_login);
		if (client_protocol(client)->tcp || use_relay(attempt, handshake, &cause)) {
			attempt_connect(attempt, true, NULL);
			return;
		}
	} else if (handshake->status == PROXY_WANTS_LOGIN &&
		   proxy_login_challenged(&client->proxy_login, &client->target.proxy,
					  &handshake->challenge, &cause)) {
		/* Most proxies close the connection now, so the next attempt opens a new one. */
		attempt->superseded = true;
		client->next_address--;
	}
	attempt_fail(attempt, cause.text, STOP_CONNECTION_FAILED);
}
