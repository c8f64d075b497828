// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pki/records.h"

static struct path client_path(const struct server_dir *server_dir, const char *name)
{
	return server_dir_path(server_dir, SERVER_DIR_CLIENTS "/%s.crt", name);
}

static struct path issued_path(const struct server_dir *server_dir, const char *name, const X509 *cert)
{
	return server_dir_path(server_dir, SERVER_DIR_ISSUED "/%s.%s.crt", name, pki_summarize(cert).serial);
}

static struct path revoked_path(const struct server_dir *server_dir, const X509 *cert)
{
	return server_dir_path(server_dir, SERVER_DIR_REVOKED "/%s.crt", pki_summarize(cert).serial);
}

static int visit(struct ctl *ctl, struct server_dir *server_dir, const char *path, record_fn fn, void *arg)
{
	X509 *cert = NULL;
	int err = server_dir_read_cert(ctl, path, &cert);

	if (err == -EINVAL)
		err = ctl_fail(ctl, err, "%s is not a certificate; restore it from a backup, or move it out of the folder",
			       path);
	err = err ?: fn(ctl, server_dir, path, cert, arg);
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
static int scan(struct ctl *ctl, struct server_dir *server_dir, const char *folder, const char *name,
		record_fn fn, void *arg)
{
	struct path path = server_dir_path(server_dir, "%s", folder);
	struct dirent **entries;
	int count = scandir(path.s, &entries, is_record, alphasort), err = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : ctl_fail_errno(ctl, path.s);
	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;

		if (!err && (!name || is_issued_to(file, name)))
			err = visit(ctl, server_dir, server_dir_path(server_dir, "%s/%s", folder, file).s, fn, arg);
		free(entries[i]);
	}
	free(entries);
	return err;
}

int records_each(struct ctl *ctl, struct server_dir *server_dir, const char *folder, record_fn fn,
		 void *arg)
{
	return scan(ctl, server_dir, folder, NULL, fn, arg);
}

int records_each_of(struct ctl *ctl, struct server_dir *server_dir, const char *name, record_fn fn,
		    void *arg)
{
	struct path path = client_path(server_dir, name);
	int err = access(path.s, F_OK) && errno == ENOENT ? 0 : visit(ctl, server_dir, path.s, fn, arg);

	return err ?: scan(ctl, server_dir, SERVER_DIR_ISSUED, name, fn, arg);
}

int records_add(struct ctl *ctl, const struct server_dir *server_dir, const char *name, const X509 *cert)
{
	struct path issued = issued_path(server_dir, name, cert), client = client_path(server_dir, name);
	int err = server_dir_make_parents(ctl, issued) ?: server_dir_make_parents(ctl, client) ?:
		  server_dir_write_cert(ctl, issued.s, cert);

	if (err)
		return err;
	err = server_dir_write_cert(ctl, client.s, cert);
	if (err)
		unlink(issued.s);
	return err;
}

void records_withdraw(const struct server_dir *server_dir, const char *name, const X509 *cert)
{
	unlink(client_path(server_dir, name).s);
	unlink(issued_path(server_dir, name, cert).s);
}

time_t records_filed_at(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ctime;
}

time_t records_revoked_at(const struct server_dir *server_dir, X509 *cert)
{
	return server_dir_listed_at(server_dir, cert) ?: records_filed_at(revoked_path(server_dir, cert).s);
}

/* Only the list that the authority signs counts: another may be ours with a damaged signature. */
static int relist(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert, void *arg)
{
	(void)arg;
	if (pki_revoked_at(server_dir->crl, cert) || !pki_has_issued(&server_dir->authority, cert))
		return 0;
	return server_dir_revoke(ctl, server_dir, cert, records_filed_at(path));
}

int records_complete_crl(struct ctl *ctl, struct server_dir *server_dir)
{
	return records_each(ctl, server_dir, SERVER_DIR_REVOKED, relist, NULL);
}

int records_retire(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert, void *arg)
{
	struct path to = revoked_path(server_dir, cert);

	(void)arg;
	if (!records_revoked_at(server_dir, cert))
		return 0;
	if (!access(to.s, F_OK))
		return unlink(path) ? ctl_fail_errno(ctl, path) : 0;
	return server_dir_make_parents(ctl, to) ?: newfile_rename(ctl, path, to.s);
}
