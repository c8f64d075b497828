// SPDX-License-Identifier: MIT
/* Scans the clients' chains in batches, and gives each suspect one a check of its own. */
#include "server/recheck.h"

#include <utlist.h>

#include "server/instance.h"
#include "server/server.h"

static void on_scanned(void *arg, const bool *suspect, size_t count);

static void check_client(struct server *server, uint64_t id)
{
	struct instance *instance = instance_find_id(server, id);

	if (instance && !instance_is_down(instance))
		connection_recheck(instance->connection);
}

/* A pass is finished before the next begins, or frequent changes would keep it from its end. */
static struct instance *next_client(struct recheck *recheck)
{
	if (!recheck->cursor.first && recheck->due) {
		recheck->due = false;
		client_cursor_start(&recheck->cursor, &recheck->server->client_list);
	}
	return client_cursor_next_instance(&recheck->cursor);
}

/* Fills @chains and recheck->ids. From now on, those clients rekey with the new credentials. */
static size_t take_batch(struct recheck *recheck, STACK_OF(X509) **chains)
{
	const struct proto_tls *tls = recheck->server->daemon->credentials.tls;
	struct instance *instance;
	size_t count = 0;

	while (count < CRL_SCAN_MAX && (instance = next_client(recheck))) {
		struct proto_session *session = instance->connection->session;

		proto_session_set_tls(session, tls);
		chains[count] = proto_session_chain(session);
		if (chains[count])
			recheck->ids[count++] = instance->id;
	}
	return count;
}

static void scan_next_batch(struct recheck *recheck)
{
	const struct daemon *daemon = recheck->server->daemon;
	STACK_OF(X509) *chains[CRL_SCAN_MAX];
	size_t count;

	while (!recheck->scan && (count = take_batch(recheck, chains))) {
		recheck->scan = crl_scan_start(daemon->loop, &daemon->credentials, chains, count,
					       recheck->cause == RECHECK_RELOAD, on_scanned,
					       recheck);
		/* No client goes unchecked for a lack of memory. */
		for (size_t i = 0; !recheck->scan && i < count; i++)
			check_client(recheck->server, recheck->ids[i]);
	}
}

static void on_scanned(void *arg, const bool *suspect, size_t count)
{
	struct recheck *recheck = arg;

	recheck->scan = NULL;
	for (size_t i = 0; i < count; i++)
		if (suspect[i])
			check_client(recheck->server, recheck->ids[i]);
	scan_next_batch(recheck);
}

void recheck_start(struct server *server, enum recheck_cause cause)
{
	struct recheck *recheck = &server->rechecks[cause];
	struct instance *instance, *next;

	/* These would be admitted behind the cursor. Few of them have shown a certificate. */
	DL_FOREACH_SAFE(server->waiting, instance, next)
		if (!instance_is_down(instance))
			connection_recheck(instance->connection);

	recheck->server = server;
	recheck->cause = cause;
	recheck->due = true;
	scan_next_batch(recheck);
}

void recheck_stop(struct server *server)
{
	for (size_t i = 0; i < RECHECK_CAUSES; i++)
		crl_scan_cancel(server->rechecks[i].scan);
}
