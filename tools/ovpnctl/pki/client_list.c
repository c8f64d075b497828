// SPDX-License-Identifier: MIT
/* The command `client list`. */
#include <stdlib.h>
#include <string.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "pki/commands.h"
#include "pki/records.h"

struct client {
	struct cert_summary cert;
	time_t revoked;
	bool renewed;
};

struct client_list {
	struct client *clients;
	size_t count;
	bool crl_is_behind;	/* crl.pem lacks a certificate in revoked/ */
};

static int add_client(struct ctl *ctl, struct client_list *list, const X509 *cert, time_t revoked,
		      bool renewed)
{
	struct client *grown = reallocarray(list->clients, list->count + 1,
					    sizeof(*grown));

	if (!grown)
		return ctl_fail_errno(ctl, "the list");
	list->clients = grown;
	grown += list->count++;
	*grown = (struct client){ pki_summarize(cert), revoked, renewed && !revoked };
	return 0;
}

static int add_issued(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		      void *list)
{
	(void)path;
	return add_client(ctl, list, cert, records_revoked_at(dir, cert),
			  records_is_renewed(dir, cert));
}

static int add_revoked(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		       void *arg)
{
	time_t listed = server_dir_listed_at(dir, cert);
	struct client_list *list = arg;

	list->crl_is_behind |= !listed && pki_has_issued(&dir->ca, cert);
	return add_client(ctl, list, cert, listed ?: records_file_time(path), false);
}

/* Sorts the copies of a certificate together, with a revoked copy first. */
static int compare_serials(const void *first, const void *second)
{
	const struct client *a = first, *b = second;

	return strcmp(a->cert.serial, b->cert.serial) ?: strcmp(a->cert.name, b->cert.name) ?:
	       !a->revoked - !b->revoked;
}

static void drop_duplicates(struct client_list *list)
{
	struct client *clients = list->clients;
	size_t kept = 1;

	qsort(clients, list->count, sizeof(*clients), compare_serials);
	for (size_t i = 1; i < list->count; i++)
		if (strcmp(clients[i].cert.serial, clients[kept - 1].cert.serial) != 0 ||
		    strcmp(clients[i].cert.name, clients[kept - 1].cert.name) != 0)
			clients[kept++] = clients[i];
	list->count = kept;
}

/* By name, and a name's present profile after its revoked and renewed ones. */
static int compare_clients(const void *first, const void *second)
{
	const struct client *a = first, *b = second;

	return strcmp(a->cert.name, b->cert.name) ?: !a->revoked - !b->revoked ?:
	       (a->revoked > b->revoked) - (a->revoked < b->revoked) ?: b->renewed - a->renewed;
}

static const char *status_of(const struct client *client)
{
	if (client->revoked)
		return "revoked";
	return client->cert.expires <= time(NULL) ? "expired" : "valid";
}

/* The name comes last, where neither its spaces nor its width matter. */
static void print_table(const struct ctl *ctl, const struct client_list *list)
{
	text_styled(ctl, STYLE_BOLD, "%-8s %-11s %-11s %-11s %s", "STATUS", "ISSUED",
		    "EXPIRES", "REVOKED", "NAME");
	putchar('\n');
	for (size_t i = 0; i < list->count; i++) {
		const struct client *client = &list->clients[i];

		printf("%-8s %-11s %-11s %-11s %s\n",
		       client->renewed ? "renewed" : status_of(client),
		       text_time(client->cert.issued, true).s,
		       text_time(client->cert.expires, true).s,
		       client->revoked ? text_time(client->revoked, true).s : "-",
		       client->cert.name);
	}
}

static void print_json(struct ctl *ctl, const struct client_list *list)
{
	json_object *answer = json_object_new_object(), *array = json_object_new_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct client *client = &list->clients[i];
		json_object *object = json_object_new_object();

		ovpn_json_string(object, "name", client->cert.name);
		ovpn_json_string(object, "status", status_of(client));
		ovpn_json_string(object, "serial", client->cert.serial);
		ovpn_json_string(object, "issued", text_time(client->cert.issued, false).s);
		ovpn_json_string(object, "expires", text_time(client->cert.expires, false).s);
		ovpn_json_string(object, "revoked", text_time(client->revoked, false).s);
		ovpn_json_bool(object, "renewed", client->renewed);
		json_object_array_add(array, object);
	}
	json_object_object_add(answer, "clients", array);
	jsonout_print_line(ctl, answer);
}

int cmd_client_list(struct ctl *ctl, const struct args *args)
{
	struct client_list list = { 0 };
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "list clients");
	err = server_dir_open(ctl, args, SERVER_DIR_READ, &dir) ?:
	      records_each_unrevoked(ctl, &dir, add_issued, &list) ?:
	      records_each(ctl, &dir, SERVER_DIR_REVOKED, add_revoked, &list);
	server_dir_close(&dir);

	if (list.count) {
		drop_duplicates(&list);
		qsort(list.clients, list.count, sizeof(*list.clients), compare_clients);
	}
	if (!err && ctl->json)
		print_json(ctl, &list);
	else if (!err)
		print_table(ctl, &list);
	if (!err && list.crl_is_behind) {
		fflush(stdout);
		fputs("ovpnctl: warning: " SERVER_DIR_CRL " lacks revocations that "
		      SERVER_DIR_REVOKED "/ has; run 'ovpnctl client repair'\n", stderr);
	}
	free(list.clients);
	return err;
}
