// SPDX-License-Identifier: MIT
/* Decides whether a server can take a new client, or whether a client has its tunnel. */
#include "credentials/expiry.h"
#include "manage/health.h"
#include "server/drain.h"

static const char *server_problem(const struct daemon *daemon)
{
	struct client_list *client_list = daemon_client_list(daemon);
	time_t expiry;

	if (!client_list || client_list_is_closing(client_list))
		return "stopped\n";
	if (drain_is_active(client_list))
		return "draining\n";
	expiry = expiry_time(&daemon->credentials, EXPIRY_CERT);
	if (expiry && expiry < time(NULL))
		return "expired\n";
	return client_list_is_full(client_list) ? "full\n" : NULL;
}

const char *health_problem(const struct daemon *daemon)
{
	const struct connection *connection = daemon_connection(daemon);

	if (daemon->config->is_server)
		return server_problem(daemon);
	return connection && connection->peer ? NULL : "disconnected\n";
}
