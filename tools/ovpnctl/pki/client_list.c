// SPDX-License-Identifier: MIT
/* client list */
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#include "commands.h"
#include "jsonout.h"
#include "pki/records.h"
#include "text.h"

struct client {
	struct cert_summary cert;
	time_t revoked;
};

struct roster {
	struct client *clients;
	size_t count;
	bool crl_is_behind;	/* it lacks some of revoked/ */
};

static int enter(struct ctl *ctl, struct roster *roster, const X509 *cert, time_t revoked)
{
	struct client *grown = reallocarray(roster->clients, roster->count + 1,
					    sizeof(*grown));

	if (!grown)
		return ctl_fail_errno(ctl, "the list");
	roster->clients = grown;
	grown += roster->count++;
	*grown = (struct client){ pki_summarize(cert), revoked };
	text_sanitize(grown->cert.name);
	return 0;
}

static int enter_issued(struct ctl *ctl, struct site *site, const char *path, X509 *cert,
			void *roster)
{
	(void)path;
	return enter(ctl, roster, cert, records_revoked_at(site, cert));
}

static int enter_revoked(struct ctl *ctl, struct site *site, const char *path, X509 *cert,
			 void *arg)
{
	time_t listed = site_listed_at(site, cert);
	struct roster *roster = arg;

	roster->crl_is_behind |= !listed && pki_has_issued(&site->authority, cert);
	return enter(ctl, roster, cert, listed ?: records_filed_at(path));
}

/* The files of one certificate side by side, and first one that says it is revoked. */
static int compare_serials(const void *first, const void *second)
{
	const struct client *a = first, *b = second;

	return strcmp(a->cert.serial, b->cert.serial) ?: strcmp(a->cert.name, b->cert.name) ?:
	       !a->revoked - !b->revoked;
}

static void drop_duplicates(struct roster *roster)
{
	struct client *clients = roster->clients;
	size_t kept = 1;

	qsort(clients, roster->count, sizeof(*clients), compare_serials);
	for (size_t i = 1; i < roster->count; i++)
		if (strcmp(clients[i].cert.serial, clients[kept - 1].cert.serial) != 0 ||
		    strcmp(clients[i].cert.name, clients[kept - 1].cert.name) != 0)
			clients[kept++] = clients[i];
	roster->count = kept;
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
static void print_table(const struct ctl *ctl, const struct roster *roster)
{
	text_styled(ctl, STYLE_BOLD, "%-8s %-11s %-11s %-11s %s", "STATUS", "ISSUED",
		    "EXPIRES", "REVOKED", "NAME");
	putchar('\n');
	for (size_t i = 0; i < roster->count; i++) {
		const struct client *client = &roster->clients[i];

		printf("%-8s %-11s %-11s %-11s %s\n", status_of(client),
		       text_time(client->cert.issued, true).s,
		       text_time(client->cert.expires, true).s,
		       client->revoked ? text_time(client->revoked, true).s : "-",
		       client->cert.name);
	}
}

static void print_json(struct ctl *ctl, const struct roster *roster)
{
	json_object *answer = json_object_new_object(), *list = json_object_new_array();

	for (size_t i = 0; i < roster->count; i++) {
		const struct client *client = &roster->clients[i];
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
	struct roster roster = { 0 };
	struct site site;
	int err;

	ctl_doing(ctl, "list clients");
	err = site_open(ctl, args, SITE_READ, &site) ?:
	      records_each(ctl, &site, SITE_CLIENTS, enter_issued, &roster) ?:
	      records_each(ctl, &site, SITE_ISSUED, enter_issued, &roster) ?:
	      records_each(ctl, &site, SITE_REVOKED, enter_revoked, &roster);
	site_close(&site);

	if (roster.count) {
		drop_duplicates(&roster);
		qsort(roster.clients, roster.count, sizeof(*roster.clients), compare_clients);
	}
	if (!err && ctl->json)
		print_json(ctl, &roster);
	else if (!err)
		print_table(ctl, &roster);
	if (!err && roster.crl_is_behind) {
		fflush(stdout);
		fputs("ovpnctl: warning: " SITE_CRL " lacks revocations that " SITE_REVOKED
		      "/ has; run 'ovpnctl client repair'\n", stderr);
	}
	free(roster.clients);
	return err;
}
