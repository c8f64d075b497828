// SPDX-License-Identifier: MIT
/* client list */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "pki/commands.h"
#include "pki/records.h"

struct client {
	struct cert_summary cert;
	time_t revoked;
};

struct client_list {
	struct client *clients;
	size_t count;
	bool crl_is_behind;	/* it lacks some of revoked/ */
};

static int enter(struct ctl *ctl, struct client_list *client_list, const X509 *cert, time_t revoked)
{
	struct client *grown = reallocarray(client_list->clients, client_list->count + 1,
					    sizeof(*grown));

	if (!grown)
		return ctl_fail_errno(ctl, "the list");
	client_list->clients = grown;
	grown += client_list->count++;
	*grown = (struct client){ pki_summarize(cert), revoked };
	text_sanitize(grown->cert.name);
	return 0;
}

static int enter_issued(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert,
			void *client_list)
{
	(void)path;
	return enter(ctl, client_list, cert, records_revoked_at(server_dir, cert));
}

static int enter_revoked(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert,
			 void *arg)
{
	time_t listed = server_dir_listed_at(server_dir, cert);
	struct client_list *client_list = arg;

	client_list->crl_is_behind |= !listed && pki_has_issued(&server_dir->authority, cert);
	return enter(ctl, client_list, cert, listed ?: records_filed_at(path));
}

/* The files of one certificate side by side, and first one that says it is revoked. */
static int compare_serials(const void *first, const void *second)
{
	const struct client *a = first, *b = second;

	return strcmp(a->cert.serial, b->cert.serial) ?: strcmp(a->cert.name, b->cert.name) ?:
	       !a->revoked - !b->revoked;
}

static void drop_duplicates(struct client_list *client_list)
{
	struct client *clients = client_list->clients;
	size_t kept = 1;

	qsort(clients, client_list->count, sizeof(*clients), compare_serials);
	for (size_t i = 1; i < client_list->count; i++)
		if (strcmp(clients[i].cert.serial, clients[kept - 1].cert.serial) != 0 ||
		    strcmp(clients[i].cert.name, clients[kept - 1].cert.name) != 0)
			clients[kept++] = clients[i];
	client_list->count = kept;
}

/* By name, and a name's present profile after its revoked ones. */
static int compare_clients(const void *first, const void *second)
{
	const struct client *a = first, *b = second;

	return strcmp(a->cert.name, b->cert.name) ?: !a->revoked - !b->revoked ?:
	       (a->revoked > b->revoked) - (a->revoked < b->revoked);
}

static const char *status_of(const struct client *client)
{
	if (client->revoked)
		return "revoked";
	return client->cert.expires <= time(NULL) ? "expired" : "valid";
}

/* Empty for 0. */
static struct text text_time(time_t when, bool date_only)
{
	struct text text = { "" };
	struct tm parts;

	if (when && gmtime_r(&when, &parts))
		strftime(text.s, sizeof(text.s), date_only ? "%F" : "%FT%TZ", &parts);
	return text;
}

/* The name comes last, where neither its spaces nor its width matter. */
static void print_table(const struct ctl *ctl, const struct client_list *client_list)
{
	text_styled(ctl, STYLE_BOLD, "%-8s %-11s %-11s %-11s %s", "STATUS", "ISSUED",
		    "EXPIRES", "REVOKED", "NAME");
	putchar('\n');
	for (size_t i = 0; i < client_list->count; i++) {
		const struct client *client = &client_list->clients[i];

		printf("%-8s %-11s %-11s %-11s %s\n", status_of(client),
		       text_time(client->cert.issued, true).s,
		       text_time(client->cert.expires, true).s,
		       client->revoked ? text_time(client->revoked, true).s : "-",
		       client->cert.name);
	}
}

static void print_json(struct ctl *ctl, const struct client_list *client_list)
{
	json_object *answer = json_object_new_object(), *list = json_object_new_array();

	for (size_t i = 0; i < client_list->count; i++) {
		const struct client *client = &client_list->clients[i];
		json_object *object = json_object_new_object();

		ovpn_json_string(object, "name", client->cert.name);
		ovpn_json_string(object, "status", status_of(client));
		ovpn_json_string(object, "serial", client->cert.serial);
		ovpn_json_string(object, "issued", text_time(client->cert.issued, false).s);
		ovpn_json_string(object, "expires", text_time(client->cert.expires, false).s);
		ovpn_json_string(object, "revoked", text_time(client->revoked, false).s);
		json_object_array_add(list, object);
	}
	json_object_object_add(answer, "clients", list);
	jsonout_print_line(ctl, answer);
}

int cmd_client_list(struct ctl *ctl, const struct args *args)
{
	struct client_list client_list = { 0 };
	struct server_dir server_dir;
	int err;

	ctl_doing(ctl, "list clients");
	err = server_dir_open(ctl, args, SERVER_DIR_READ, &server_dir) ?:
	      records_each(ctl, &server_dir, SERVER_DIR_CLIENTS, enter_issued, &client_list) ?:
	      records_each(ctl, &server_dir, SERVER_DIR_ISSUED, enter_issued, &client_list) ?:
	      records_each(ctl, &server_dir, SERVER_DIR_REVOKED, enter_revoked, &client_list);
	server_dir_close(&server_dir);

	if (client_list.count) {
		drop_duplicates(&client_list);
		qsort(client_list.clients, client_list.count, sizeof(*client_list.clients), compare_clients);
	}
	if (!err && ctl->json)
		print_json(ctl, &client_list);
	else if (!err)
		print_table(ctl, &client_list);
	if (!err && client_list.crl_is_behind) {
		fflush(stdout);
		fputs("ovpnctl: warning: " SERVER_DIR_CRL " lacks revocations that " SERVER_DIR_REVOKED
		      "/ has; run 'ovpnctl client repair'\n", stderr);
	}
	free(client_list.clients);
	return err;
}
