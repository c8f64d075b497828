// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pki/records.h"

static struct path client_path(const struct site *site, const char *name)
{
	return site_path(site, SITE_CLIENTS "/%s.crt", name);
}

static struct path issued_path(const struct site *site, const char *name, const X509 *cert)
{
	return site_path(site, SITE_ISSUED "/%s.%s.crt", name, pki_summarize(cert).serial);
}

static struct path revoked_path(const struct site *site, const X509 *cert)
{
	return site_path(site, SITE_REVOKED "/%s.crt", pki_summarize(cert).serial);
}

static int visit(struct ctl *ctl, struct site *site, const char *path, record_fn fn, void *arg)
{
	X509 *cert = NULL;
	int err = site_read_cert(ctl, path, &cert);

	if (err == -EINVAL)
		err = ctl_fail(ctl, err, "%s is not a certificate; restore it from a backup, or move it out of the folder",
			       path);
	err = err ?: fn(ctl, site, path, cert, arg);
	X509_free(cert);
	return err;
}

static int is_record(const struct dirent *entry)
{
	return !fnmatch("*.crt", entry->d_name, FNM_PERIOD);
}

/* NAME.SERIAL.crt, where NAME may have dots too. */
static bool is_issued_to(const char *file, const char *name)
{
	size_t len = strlen(name);

	return !strncmp(file, name, len) && file[len] == '.' &&
	       strchr(file + len + 1, '.') == strrchr(file, '.');
}

/* Some backups leave out a folder that is empty. */
static int scan(struct ctl *ctl, struct site *site, const char *folder, const char *name,
		record_fn fn, void *arg)
{
	struct path path = site_path(site, "%s", folder);
	struct dirent **entries;
	int count = scandir(path.s, &entries, is_record, alphasort), err = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : ctl_fail_errno(ctl, path.s);
	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;

		if (!err && (!name || is_issued_to(file, name)))
			err = visit(ctl, site, site_path(site, "%s/%s", folder, file).s, fn, arg);
		free(entries[i]);
	}
	free(entries);
	return err;
}

int records_each(struct ctl *ctl, struct site *site, const char *folder, record_fn fn,
		 void *arg)
{
	return scan(ctl, site, folder, NULL, fn, arg);
}

int records_each_of(struct ctl *ctl, struct site *site, const char *name, record_fn fn,
		    void *arg)
{
	struct path path = client_path(site, name);
	int err = access(path.s, F_OK) && errno == ENOENT ? 0 : visit(ctl, site, path.s, fn, arg);

	return err ?: scan(ctl, site, SITE_ISSUED, name, fn, arg);
}

int records_add(struct ctl *ctl, const struct site *site, const char *name, const X509 *cert)
{
	struct path issued = issued_path(site, name, cert), client = client_path(site, name);
	int err = site_make_parents(ctl, issued) ?: site_make_parents(ctl, client) ?:
		  site_write_cert(ctl, issued.s, cert);

	if (err)
		return err;
	err = site_write_cert(ctl, client.s, cert);
	if (err)
		unlink(issued.s);
	return err;
}

void records_withdraw(const struct site *site, const char *name, const X509 *cert)
{
	unlink(client_path(site, name).s);
	unlink(issued_path(site, name, cert).s);
}

time_t records_filed_at(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ctime;
}

time_t records_revoked_at(const struct site *site, X509 *cert)
{
	return site_listed_at(site, cert) ?: records_filed_at(revoked_path(site, cert).s);
}

/* Only the list that the authority signs counts: another may be ours with a damaged signature. */
static int relist(struct ctl *ctl, struct site *site, const char *path, X509 *cert, void *arg)
{
	(void)arg;
	if (pki_revoked_at(site->crl, cert) || !pki_has_issued(&site->authority, cert))
		return 0;
	return site_revoke(ctl, site, cert, records_filed_at(path));
}

int records_complete_crl(struct ctl *ctl, struct site *site)
{
	return records_each(ctl, site, SITE_REVOKED, relist, NULL);
}

int records_retire(struct ctl *ctl, struct site *site, const char *path, X509 *cert, void *arg)
{
	struct path to = revoked_path(site, cert);

	(void)arg;
	if (!records_revoked_at(site, cert))
		return 0;
	if (!access(to.s, F_OK))
		return unlink(path) ? ctl_fail_errno(ctl, path) : 0;
	return site_make_parents(ctl, to) ?: newfile_rename(ctl, path, to.s);
}
