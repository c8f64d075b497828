// SPDX-License-Identifier: MIT
/* client list */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#include "commands.h"
#include "jsonout.h"
#include "site.h"
#include "text.h"

struct client {
	struct cert_summary cert;
	time_t revoked;
};

struct roster {
	struct client *clients;
	size_t count;
};

static int is_record(const struct dirent *entry)
{
	return !fnmatch("*.crt", entry->d_name, FNM_PERIOD);
}

static int read_record(struct ctl *ctl, const struct site *site, const char *path,
		       struct roster *roster)
{
	struct client *grown = reallocarray(roster->clients, roster->count + 1,
					    sizeof(*grown));
	X509 *cert = NULL;
	int err;

	if (!grown)
		return ctl_fail_errno(ctl, path);
	roster->clients = grown;
	err = site_read_cert(ctl, path, &cert);
	if (err)
		return err;

	grown += roster->count++;
	*grown = (struct client){ pki_summarize(cert), pki_revoked_at(site->crl, cert) };
	text_sanitize(grown->cert.name);
	X509_free(cert);
	return 0;
}

static int read_folder(struct ctl *ctl, const struct site *site, const char *folder,
		       struct roster *roster)
{
	struct path path = site_path(site, "%s", folder);
	struct dirent **entries;
	int count = scandir(path.s, &entries, is_record, NULL), err = 0;

	if (count < 0)
		return ctl_fail_errno(ctl, path.s);
	for (int i = 0; i < count; i++) {
		path = site_path(site, "%s/%s", folder, entries[i]->d_name);
		err = err ?: read_record(ctl, site, path.s, roster);
		free(entries[i]);
	}
	free(entries);
	return err;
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
	err = site_open(ctl, args, false, &site) ?:
	      read_folder(ctl, &site, SITE_CLIENTS, &roster) ?:
	      read_folder(ctl, &site, SITE_REVOKED, &roster);
	site_close(&site);

	if (roster.count)
		qsort(roster.clients, roster.count, sizeof(*roster.clients), compare_clients);
	if (!err && ctl->json)
		print_json(ctl, &roster);
	else if (!err)
		print_table(ctl, &roster);
	free(roster.clients);
	return err;
}
