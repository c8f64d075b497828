// SPDX-License-Identifier: MIT
/* Takes the server and the proxy from the current remote, or from the management client. */
#include "client/target.h"
#include "runtime/daemon.h"
#include "runtime/service.h"

const char *target_protocol_name(const struct protocol *protocol)
{
	static const char *const names[][3] = {
		[TCP_ROLE_ANY] = { "udp", "udp4", "udp6" },
		[TCP_ROLE_CLIENT] = { "tcp-client", "tcp4-client", "tcp6-client" },
		[TCP_ROLE_SERVER] = { "tcp-server", "tcp4-server", "tcp6-server" },
	};

	return names[protocol->tcp_role][protocol->family == AF_INET6 ? 2 : !!protocol->family];
}

struct target_request target_request(const struct target *target)
{
	const struct remote *remote = remotes_current(target->remotes);
	struct target_request request = {};

	if (target->query == TARGET_QUERY_REMOTE) {
		request.type = "REMOTE";
		snprintf(request.text, sizeof(request.text), "%s,%u,%s", target->host,
			 target->port, target_protocol_name(&remote->protocol));
	} else if (target->query == TARGET_QUERY_PROXY) {
		request.type = "PROXY";
		snprintf(request.text, sizeof(request.text), "%u,%s,%s",
			 target->remotes->position + 1, remote->protocol.tcp ? "TCP" : "UDP",
			 target->host);
	}
	return request;
}

/* Asks the first query from @query on that the config calls for, or else ends the choice. */
static void ask_from(struct target *target, enum target_query query)
{
	const struct config *config = target->daemon->config;
	struct target_request request;

	if (query == TARGET_QUERY_REMOTE && !config->management_query_remote)
		query = TARGET_QUERY_PROXY;
	if (query == TARGET_QUERY_PROXY && !config->management_query_proxy)
		query = TARGET_QUERY_NONE;
	target->query = query;
	if (!query) {
		target->chosen(target->arg);
		return;
	}

	/* A management client may wait for our start-up to end before it connects. */
	service_ready();
	request = target_request(target);
	daemon_notify(target->daemon, request.type, "%s", request.text);
}

void target_choose(struct target *target, event_fn chosen, void *arg)
{
	const struct remote *remote = remotes_current(target->remotes);

	*target = (struct target){ target->daemon, target->remotes, .chosen = chosen, .arg = arg };
	if (!remote) {
		chosen(arg);
		return;
	}
	target->host = remote->host;
	target->port = remote->port;
	target->proxy = remote->config->proxy;
	ask_from(target, remote->protocol.tcp_role == TCP_ROLE_SERVER ? TARGET_QUERY_NONE :
									TARGET_QUERY_REMOTE);
}

void target_cancel(struct target *target)
{
	target->query = TARGET_QUERY_NONE;
}

void target_accept_remote(struct target *target, const char *host, unsigned int port)
{
	if (host) {
		snprintf(target->given_host, sizeof(target->given_host), "%s", host);
		target->host = target->given_host;
		target->port = port;
		target->overridden = true;
	}
	ask_from(target, TARGET_QUERY_PROXY);
}

void target_skip_remotes(struct target *target, unsigned int count)
{
	for (count %= target->remotes->config->remote_count; count; count--)
		remotes_advance(target->remotes);
	target_choose(target, target->chosen, target->arg);
}

void target_accept_proxy(struct target *target, enum proxy_type type, const char *host,
			 unsigned int port, bool no_clear_text)
{
	struct proxy *proxy = &target->proxy;

	if (type) {
		/* A password or header that is meant for one proxy must not go to another. */
		if (proxy->type || type != PROXY_HTTP)
			*proxy = (struct proxy){};
		snprintf(target->given_proxy, sizeof(target->given_proxy), "%s", host);
		proxy->type = type;
		proxy->host = target->given_proxy;
		proxy->port = port;
		proxy->auth = no_clear_text ? PROXY_AUTH_AUTO_NCT : PROXY_AUTH_AUTO;
		target->overridden = true;
	}
	ask_from(target, TARGET_QUERY_NONE);
}
