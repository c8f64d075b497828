// SPDX-License-Identifier: MIT
/* The command `expiring`. */
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "pki/commands.h"
#include "pki/records.h"

/* When openvpnd starts to warn. */
#define DEFAULT_DAYS	30
#define DAY_SECONDS	(24 * 60 * 60)

struct item {
	const char *kind;
	struct cert_summary cert;	/* a CRL has its CA's name, and no serial number */
};

struct item_list {
	struct item *items;
	size_t count;
	time_t now;
	int64_t ahead;			/* in seconds */
};

static int add_item(struct ctl *ctl, struct item_list *list, const char *kind,
		    struct cert_summary cert)
{
	struct item *grown;

	if (!cert.expires || cert.expires - list->now > list->ahead)
		return 0;
	grown = reallocarray(list->items, list->count + 1, sizeof(*grown));
	if (!grown)
		return ctl_fail_errno(ctl, "the list");
	list->items = grown;
	grown[list->count++] = (struct item){ kind, cert };
	return 0;
}

/* ca.crt may hold other CAs after ours. */
static int add_authorities(struct ctl *ctl, const struct server_dir *dir, struct item_list *list)
{
	BIO *text = server_dir_text_new();
	int err = server_dir_read_text(ctl, server_dir_path(dir, SERVER_DIR_CA_CERT).s, text);
	X509 *cert;

	while (!err && (cert = PEM_read_bio_X509(text, NULL, NULL, NULL))) {
		err = add_item(ctl, list, "ca", pki_summarize(cert));
		X509_free(cert);
	}
	BIO_free(text);
	return err;
}

static int add_server(struct ctl *ctl, const struct server_dir *dir, struct item_list *list)
{
	X509 *cert = NULL;
	int err = server_dir_read_cert(ctl, server_dir_path(dir, SERVER_DIR_SERVER_CERT).s,
				       &cert) ?:
		  add_item(ctl, list, "server", pki_summarize(cert));

	X509_free(cert);
	return err;
}

static int add_crl(struct ctl *ctl, const X509_CRL *crl, struct item_list *list)
{
	struct cert_summary summary = { .expires = pki_seconds(X509_CRL_get0_nextUpdate(crl)) };

	pki_copy_name(summary.name, X509_CRL_get_issuer(crl));
	return add_item(ctl, list, "crl", summary);
}

static int add_client(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		      void *list)
{
	(void)path;
	if (records_revoked_at(dir, cert) || records_is_renewed(dir, cert))
		return 0;
	return add_item(ctl, list, "client", pki_summarize(cert));
}

static int compare_items(const void *first, const void *second)
{
	const struct item *a = first, *b = second;

	return (a->cert.expires > b->cert.expires) - (a->cert.expires < b->cert.expires) ?:
	       strcmp(a->kind, b->kind) ?: strcmp(a->cert.name, b->cert.name) ?:
	       strcmp(a->cert.serial, b->cert.serial);
}

/* A client's certificate is in both clients/ and issued/. */
static void sort_and_drop_duplicates(struct item_list *list)
{
	size_t kept = 1;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare_items);
	for (size_t i = 1; i < list->count; i++)
		if (compare_items(&list->items[i], &list->items[kept - 1]))
			list->items[kept++] = list->items[i];
	list->count = kept;
}

/* Negative once @item has expired. */
static long days_left(const struct item_list *list, const struct item *item)
{
	time_t left = item->cert.expires - list->now;

	return (long)(left / DAY_SECONDS) - (left <= 0);
}

/* Prints nothing for an empty list, so that cron sends no mail. */
static void print_table(const struct ctl *ctl, const struct item_list *list)
{
	if (!list->count)
		return;
	text_styled(ctl, STYLE_BOLD, "%-11s %-8s %-7s %s", "EXPIRES", "DAYS", "KIND", "NAME");
	putchar('\n');
	for (const struct item *item = list->items; item < list->items + list->count; item++) {
		printf("%-11s ", text_time(item->cert.expires, true).s);
		if (days_left(list, item) < 0)
			text_styled(ctl, STYLE_RED, "%-8s", "expired");
		else
			printf("%-8ld", days_left(list, item));
		printf(" %-7s %s\n", item->kind, item->cert.name);
	}
}

static void print_json(struct ctl *ctl, const struct item_list *list)
{
	json_object *answer = json_object_new_object(), *array = json_object_new_array();

	for (size_t i = 0; i < list->count; i++) {
		const struct item *item = &list->items[i];
		json_object *object = json_object_new_object();

		ovpn_json_string(object, "kind", item->kind);
		ovpn_json_string(object, "name", item->cert.name);
		ovpn_json_string(object, "serial", item->cert.serial);
		ovpn_json_string(object, "expires", text_time(item->cert.expires, false).s);
		json_object_object_add(object, "days", json_object_new_int64(days_left(list, item)));
		json_object_array_add(array, object);
	}
	json_object_object_add(answer, "expiring", array);
	jsonout_print_line(ctl, answer);
}

int cmd_expiring(struct ctl *ctl, const struct args *args)
{
	int64_t days = args_has(args, P_WITHIN) ? (int64_t)args->of[P_WITHIN].number : DEFAULT_DAYS;
	struct item_list list = { .now = time(NULL), .ahead = days * DAY_SECONDS };
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "list what expires");
	err = server_dir_open(ctl, args, SERVER_DIR_READ, &dir) ?:
	      add_authorities(ctl, &dir, &list) ?: add_server(ctl, &dir, &list) ?:
	      add_crl(ctl, dir.crl, &list) ?: records_each_unrevoked(ctl, &dir, add_client, &list);
	for (int i = 0; !err && i < sk_X509_CRL_num(dir.other_crls); i++)
		err = add_crl(ctl, sk_X509_CRL_value(dir.other_crls, i), &list);
	server_dir_close(&dir);

	sort_and_drop_duplicates(&list);
	if (!err && ctl->json)
		print_json(ctl, &list);
	else if (!err)
		print_table(ctl, &list);
	free(list.items);
	return err;
}
