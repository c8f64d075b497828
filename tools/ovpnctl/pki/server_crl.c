// SPDX-License-Identifier: MIT
/* Reads and writes crl.pem, which holds our CA's CRL and any CRLs of other CAs. */
#include <errno.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/key_file.h"

#include "pki/server_dir.h"

#define PEM_NAME	"X509 CRL"
#define REPAIR		"run 'ovpnctl client repair' to make a list from " SERVER_DIR_REVOKED "/"

/* Takes @crl over. Several CRLs of our CA are merged into one. */
static int add_crl(struct ctl *ctl, struct server_dir *dir, X509_CRL *crl)
{
	int err;

	if (!pki_has_signed(&dir->ca, crl)) {
		if (sk_X509_CRL_push(dir->other_crls, crl) > 0)
			return 0;
		err = pki_fail(ctl, SERVER_DIR_CRL);
	} else if (!dir->crl) {
		dir->crl = crl;
		return 0;
	} else {
		err = pki_merge_crl(ctl, dir->crl, crl);
		dir->crl_changed = true;
	}
	X509_CRL_free(crl);
	return err;
}

static int fail_damaged(struct ctl *ctl, const char *path)
{
	return ctl_fail(ctl, -EINVAL, "%s is damaged, or not a revocation list in PEM form; restore it from a backup, or move it away and " REPAIR,
			path);
}

/* Parses as openvpnd does. OpenSSL's reader would skip a CRL that follows a stray byte. */
static int parse(struct ctl *ctl, struct server_dir *dir, const char *path, const char *text,
		 size_t size)
{
	uint8_t *der = malloc(size);
	int err = der ? 0 : ctl_fail_errno(ctl, path);

	for (; !err && (text = key_file_find(text, PEM_NAME)); text++) {
		struct errmsg cause;
		ssize_t len = key_file_read(text, PEM_NAME, der, 1, size, &cause);
		X509_CRL *crl = len < 0 ? NULL :
				d2i_X509_CRL(NULL, &(const uint8_t *){ der }, len);

		err = crl ? add_crl(ctl, dir, crl) : fail_damaged(ctl, path);
	}
	free(der);
	return err;
}

/* Counts BEGIN and END lines, since a CRL with a damaged BEGIN line would be skipped. */
static bool has_whole_crls(const char *text)
{
	size_t begins = 0, ends = 0;

	for (const char *at = text; (at = key_file_find(at, PEM_NAME)); at++)
		begins++;
	for (const char *at = text; (at = strstr(at, "-----END " PEM_NAME)); at++)
		ends++;
	return begins && begins == ends;
}

int server_dir_merge_crls(struct ctl *ctl, struct server_dir *dir, const char *path,
			  const char *text)
{
	dir->other_crls = dir->other_crls ?: sk_X509_CRL_new_null();
	return has_whole_crls(text) ? parse(ctl, dir, path, text, strlen(text)) :
				      fail_damaged(ctl, path);
}

static int read_crls(struct ctl *ctl, struct server_dir *dir, const char *path, FILE *file)
{
	char *text = NULL;
	size_t size = 0;
	ssize_t len = getdelim(&text, &size, '\0', file);
	int err;

	if (ferror(file))
		err = ctl_fail_errno(ctl, path);
	else if (len <= 0 || !text[len - 1])
		err = fail_damaged(ctl, path);
	else
		err = server_dir_merge_crls(ctl, dir, path, text);
	free(text);
	return err;
}

/* A new CRL lacks what other tools revoked, so only `client repair` replaces a lost one. */
int server_dir_read_crl(struct ctl *ctl, struct server_dir *dir, bool may_be_missing)
{
	struct file_path path = server_dir_path(dir, SERVER_DIR_CRL);
	FILE *file;
	int err = 0;

	file = fopen(path.s, "re");
	if (!file && errno != ENOENT)
		return ctl_fail_errno(ctl, path.s);
	if (file) {
		err = read_crls(ctl, dir, path.s, file);
		fclose(file);
	}
	if (err || dir->crl)
		return err;
	if (may_be_missing)
		return server_dir_start_crl(ctl, dir);
	return ctl_fail(ctl, access(path.s, F_OK) ? -ENOENT : -EINVAL,
			"%s %s; restore it from a backup, or " REPAIR, path.s,
			access(path.s, F_OK) ? "is missing" :
					       "is not signed by " SERVER_DIR_CA_CERT);
}

int server_dir_start_crl(struct ctl *ctl, struct server_dir *dir)
{
	dir->crl = X509_CRL_new();
	dir->crl_changed = true;
	if (dir->crl &&
	    X509_CRL_set_issuer_name(dir->crl, X509_get_subject_name(dir->ca.cert)))
		return 0;
	return pki_fail(ctl, SERVER_DIR_CRL);
}

time_t server_dir_listed_at(const struct server_dir *dir, X509 *cert)
{
	time_t when = pki_revoked_at(dir->crl, cert);

	for (int i = 0; !when && i < sk_X509_CRL_num(dir->other_crls); i++)
		when = pki_revoked_at(sk_X509_CRL_value(dir->other_crls, i), cert);
	return when;
}

int server_dir_revoke(struct ctl *ctl, struct server_dir *dir, X509 *cert, time_t when)
{
	dir->crl_changed = true;
	return pki_add_revocation(ctl, dir->crl, X509_get_serialNumber(cert), when);
}

static int replace_file(struct ctl *ctl, const struct server_dir *dir)
{
	struct file_path path = server_dir_path(dir, SERVER_DIR_CRL);
	BIO *text = BIO_new(BIO_s_mem());
	bool complete = text && PEM_write_bio_X509_CRL(text, dir->crl);

	for (int i = 0; complete && i < sk_X509_CRL_num(dir->other_crls); i++)
		complete = PEM_write_bio_X509_CRL(text, sk_X509_CRL_value(dir->other_crls, i));
	return server_dir_replace_text(ctl, path.s, text, complete);
}

int server_dir_save_crl(struct ctl *ctl, struct server_dir *dir)
{
	if (!dir->crl_changed)
		return 0;
	return pki_sign_crl(ctl, &dir->ca, dir->crl) ?: replace_file(ctl, dir);
}
