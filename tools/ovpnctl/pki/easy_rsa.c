// SPDX-License-Identifier: MIT
/* Reads the index and the certificates of an easy-rsa 3 PKI. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <openssl/x509v3.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/text.h"
#include "common/textfile.h"

#include "core/text.h"
#include "pki/easy_rsa.h"
#include "pki/records.h"

#define INDEX		"index.txt"
#define MAX_INDEX_SIZE	(64 * TEXTFILE_MAX_SIZE)
#define MAX_SERIAL_DIGITS 40

enum holding { HOLDS_CURRENT, HOLDS_REVOKED, HOLDS_ANY };

/* Which of them exist varies with easy-rsa's version. The first to have a certificate counts. */
static const struct cert_folder {
	const char *path;
	enum holding holds;
} cert_folders[] = {
	{ "issued", HOLDS_CURRENT },
	{ "revoked/certs_by_serial", HOLDS_REVOKED },
	{ "certs_by_serial", HOLDS_ANY },
	{ "renewed/issued", HOLDS_ANY },
	{ "renewed/issued_by_serial", HOLDS_ANY },
	{ "renewed/certs_by_serial", HOLDS_ANY },
	{ "expired", HOLDS_ANY },
};

/* A line of the database of `openssl ca`, whose fields are parted by tabs. */
enum { FIELD_STATUS, FIELD_EXPIRES, FIELD_REVOKED, FIELD_SERIAL, FIELD_FILE, FIELD_SUBJECT, FIELDS };

struct index_entry {
	ASN1_INTEGER *serial;
	time_t expires, revoked;
	const char *subject;
};

struct import {
	struct ctl *ctl;
	struct easy_rsa *from;
	struct server_dir *dir;
	void *indexed, *seen;	/* tsearch() trees of serial numbers */
};

int easy_rsa_locate(struct ctl *ctl, const char *path, struct easy_rsa *from)
{
	static const char *const suffixes[] = { "", "/pki" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (snprintf(from->pki.path, sizeof(from->pki.path), "%s%s", path,
			     suffixes[i]) >= SERVER_DIR_MAX_PATH)
			return ctl_fail(ctl, -ENAMETOOLONG, "the path of PKI is too long");
		if (!access(server_dir_path(&from->pki, INDEX).s, F_OK))
			return 0;
		if (errno == EACCES)
			return ctl_fail_errno(ctl, from->pki.path);
	}
	return ctl_fail(ctl, -ENOENT, "%s has no " INDEX "; name the folder pki of easy-rsa 3", path);
}

/* 0 if it is no date. A reason may follow the date of a revocation. */
static time_t parse_date(char *field)
{
	ASN1_TIME *date = ASN1_TIME_new();
	time_t when = date && ASN1_TIME_set_string(date, strsep(&field, ",")) ?
		      pki_seconds(date) : 0;

	ASN1_TIME_free(date);
	return when;
}

static bool parse_entry(char *line, struct index_entry *entry)
{
	char *field[FIELDS];
	BIGNUM *serial = NULL;
	size_t digits;

	for (int i = 0; i < FIELDS; i++) {
		field[i] = strsep(&line, "\t");
		if (!field[i])
			return false;
	}
	digits = strlen(field[FIELD_SERIAL]);
	if (digits <= MAX_SERIAL_DIGITS && BN_hex2bn(&serial, field[FIELD_SERIAL]) == (int)digits &&
	    serial)
		entry->serial = BN_to_ASN1_INTEGER(serial, NULL);
	BN_free(serial);
	entry->expires = parse_date(field[FIELD_EXPIRES]);
	entry->subject = field[FIELD_SUBJECT];
	if (!strcmp(field[FIELD_STATUS], "R"))
		entry->revoked = parse_date(field[FIELD_REVOKED]);
	return entry->serial && entry->expires &&
	       (entry->revoked || text_index("V E", ' ', field[FIELD_STATUS]) >= 0);
}

/* A line that cannot be read may be a revocation, so it is never skipped. */
static int each_entry(struct import *import,
		      int (*fn)(struct import *, const struct index_entry *))
{
	struct file_path path = server_dir_path(&import->from->pki, INDEX);
	const char *problem;
	char *text = textfile_read_up_to(path.s, MAX_INDEX_SIZE, &problem), *rest = text, *line;
	int err = text ? 0 : ctl_fail(import->ctl, -EINVAL, "%s: %s", path.s, problem);

	for (unsigned int number = 1; !err && (line = strsep(&rest, "\n")); number++) {
		struct index_entry entry = { 0 };

		if (!*line || *line == '#')
			continue;
		err = parse_entry(line, &entry) ? fn(import, &entry) :
		      ctl_fail(import->ctl, -EINVAL, "%s:%u: the line is damaged", path.s, number);
		ASN1_INTEGER_free(entry.serial);
	}
	textfile_free(text);
	return err;
}

static int copy_revocation(struct import *import, const struct index_entry *entry)
{
	if (!entry->revoked)
		return 0;
	return pki_add_revocation(import->ctl, import->dir->crl, entry->serial, entry->revoked);
}

int easy_rsa_copy_revocations(struct ctl *ctl, struct easy_rsa *from, struct server_dir *dir)
{
	return each_entry(&(struct import){ ctl, from, dir, NULL, NULL }, copy_revocation);
}

static int compare_serials(const void *first, const void *second)
{
	return ASN1_INTEGER_cmp(first, second);
}

static void free_serial(void *serial)
{
	ASN1_INTEGER_free(serial);
}

static int add_serial(struct ctl *ctl, void **tree, const ASN1_INTEGER *serial)
{
	ASN1_INTEGER *copy;

	if (tfind(serial, tree, compare_serials))
		return 0;
	copy = ASN1_INTEGER_dup(serial);
	if (copy && tsearch(copy, tree, compare_serials))
		return 0;
	ASN1_INTEGER_free(copy);
	return ctl_fail_errno(ctl, "the list");
}

static int note_indexed(struct import *import, const struct index_entry *entry)
{
	return add_serial(import->ctl, &import->indexed, entry->serial);
}

static bool is_for_a_client(const struct import *import, X509 *cert)
{
	return X509_cmp(cert, import->from->server) && X509_check_ca(cert) != 1 &&
	       X509_get_extended_key_usage(cert) & XKU_SSL_CLIENT;
}

static int copy_cert(struct import *import, X509 *cert, enum holding holds)
{
	const ASN1_INTEGER *serial = X509_get0_serialNumber(cert);
	struct server_dir *dir = import->dir;
	struct ctl *ctl = import->ctl;
	int err;

	if (tfind(serial, &import->seen, compare_serials) || !pki_has_issued(&dir->ca, cert))
		return 0;
	err = add_serial(ctl, &import->seen, serial);
	/* Editing the index is how people undo a revocation, but a lost line undoes none. */
	if (!err && holds == HOLDS_REVOKED && !tfind(serial, &import->indexed, compare_serials) &&
	    !pki_revoked_at(dir->crl, cert))
		err = server_dir_revoke(ctl, dir, cert, time(NULL));
	if (err)
		return err;

	if (pki_revoked_at(dir->crl, cert)) {
		import->from->revoked++;
		return records_set_revoked(ctl, dir, cert);
	}
	if (!is_for_a_client(import, cert))
		return 0;
	import->from->clients++;
	if (holds == HOLDS_CURRENT)
		return records_add(ctl, dir, cert) ?: records_set_current(ctl, dir, cert);
	return records_has_current(dir, cert) ? records_set_renewed(ctl, dir, cert) :
						records_add(ctl, dir, cert);
}

static int copy_folder(struct import *import, const struct cert_folder *folder)
{
	struct file_path path = server_dir_path(&import->from->pki, "%s", folder->path);
	DIR *files = opendir(path.s);
	const struct dirent *file;
	int err = 0;

	if (!files)
		return errno == ENOENT ? 0 : ctl_fail_errno(import->ctl, path.s);
	while (!err && (file = readdir(files))) {
		X509 *cert = NULL;

		if (fnmatch("*.@(crt|pem)", file->d_name, FNM_EXTMATCH))
			continue;
		path = server_dir_path(&import->from->pki, "%s/%s", folder->path, file->d_name);
		err = server_dir_read_cert(import->ctl, path.s, &cert) ?:
		      copy_cert(import, cert, folder->holds);
		X509_free(cert);
	}
	closedir(files);
	return err;
}

/* The index has subjects like /O=Example/CN=Zo\xC3\xAB/name=x, and \/ for a slash. */
static void copy_common_name(char name[PKI_MAX_NAME + 1], const char *subject)
{
	const char *c = strstr(subject, "/CN=");
	size_t len = 0;

	for (c = c ? c + strlen("/CN=") : ""; *c && *c != '/' && len < PKI_MAX_NAME; c++) {
		uint8_t byte = *c;

		if (text_after(c, "\\x") && c[2] &&
		    text_from_hex((char[]){ c[2], c[3], '\0' }, &byte, 1))
			c += 3;
		else if (*c == '\\' && c[1] && strchr("/+", c[1]))
			byte = *++c;
		name[len++] = (char)byte;
	}
	name[len] = '\0';
	text_sanitize(name);
}

/* A certificate whose files were deleted still works, so it needs a record to be revoked by. */
static int copy_if_missing(struct import *import, const struct index_entry *entry)
{
	char name[PKI_MAX_NAME + 1];
	X509 *cert = NULL;
	int err;

	if (entry->expires <= time(NULL) || tfind(entry->serial, &import->seen, compare_serials) ||
	    !ASN1_INTEGER_cmp(entry->serial, X509_get0_serialNumber(import->from->server)))
		return 0;
	copy_common_name(name, entry->subject);
	err = pki_make_placeholder(import->ctl, &import->dir->ca, name[0] ? name : "_",
				   entry->serial, entry->expires, &cert) ?:
	      copy_cert(import, cert, HOLDS_ANY);
	X509_free(cert);
	return err;
}

int easy_rsa_copy_certs(struct ctl *ctl, struct easy_rsa *from, struct server_dir *dir)
{
	struct import import = { ctl, from, dir, NULL, NULL };
	int err = each_entry(&import, note_indexed);

	for (size_t i = 0; !err && i < ARRAY_SIZE(cert_folders); i++)
		err = copy_folder(&import, &cert_folders[i]);
	err = err ?: each_entry(&import, copy_if_missing);
	tdestroy(import.indexed, free_serial);
	tdestroy(import.seen, free_serial);
	return err;
}
