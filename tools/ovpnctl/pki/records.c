// SPDX-License-Identifier: MIT
/* Reads and moves the certificates in clients/, issued/ and revoked/. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pki/records.h"

static struct file_path client_path(const struct server_dir *dir, const char *name)
{
	return server_dir_path(dir, SERVER_DIR_CLIENTS "/%s.crt", name);
}

static struct file_path issued_path(const struct server_dir *dir, const char *name,
				    const X509 *cert)
{
	return server_dir_path(dir, SERVER_DIR_ISSUED "/%s.%s.crt", name,
			       pki_summarize(cert).serial);
}

static struct file_path revoked_path(const struct server_dir *dir, const X509 *cert)
{
	return server_dir_path(dir, SERVER_DIR_REVOKED "/%s.crt", pki_summarize(cert).serial);
}

static int call_with_cert(struct ctl *ctl, struct server_dir *dir, const char *path, record_fn fn,
			  void *arg)
{
	X509 *cert = NULL;
	int err = server_dir_read_cert(ctl, path, &cert);

	if (err == -EINVAL)
		err = ctl_fail(ctl, err, "%s is not a certificate; restore it from a backup, or move it out of the folder",
			       path);
	err = err ?: fn(ctl, dir, path, cert, arg);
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

/* Some backups leave out a directory that is empty. */
static int scan(struct ctl *ctl, struct server_dir *dir, const char *subdir, const char *name,
		record_fn fn, void *arg)
{
	struct file_path path = server_dir_path(dir, "%s", subdir);
	struct dirent **entries;
	int count = scandir(path.s, &entries, is_record, alphasort), err = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : ctl_fail_errno(ctl, path.s);
	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;

		if (!err && (!name || is_issued_to(file, name)))
			err = call_with_cert(ctl, dir, server_dir_path(dir, "%s/%s", subdir, file).s,
					     fn, arg);
		free(entries[i]);
	}
	free(entries);
	return err;
}

int records_each(struct ctl *ctl, struct server_dir *dir, const char *subdir, record_fn fn,
		 void *arg)
{
	return scan(ctl, dir, subdir, NULL, fn, arg);
}

int records_each_of(struct ctl *ctl, struct server_dir *dir, const char *name, record_fn fn,
		    void *arg)
{
	struct file_path path = client_path(dir, name);
	int err = access(path.s, F_OK) && errno == ENOENT ? 0 :
		  call_with_cert(ctl, dir, path.s, fn, arg);

	return err ?: scan(ctl, dir, SERVER_DIR_ISSUED, name, fn, arg);
}

int records_add(struct ctl *ctl, const struct server_dir *dir, const char *name, const X509 *cert)
{
	struct file_path issued = issued_path(dir, name, cert), client = client_path(dir, name);
	int err = server_dir_make_parents(ctl, issued) ?: server_dir_make_parents(ctl, client) ?:
		  server_dir_write_cert(ctl, issued.s, cert);

	if (err)
		return err;
	err = server_dir_write_cert(ctl, client.s, cert);
	if (err)
		unlink(issued.s);
	return err;
}

void records_undo_add(const struct server_dir *dir, const char *name, const X509 *cert)
{
	unlink(client_path(dir, name).s);
	unlink(issued_path(dir, name, cert).s);
}

time_t records_file_time(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ctime;
}

time_t records_revoked_at(const struct server_dir *dir, X509 *cert)
{
	return server_dir_listed_at(dir, cert) ?: records_file_time(revoked_path(dir, cert).s);
}

/* Looks only at our CA's CRL: one in @other_crls may be ours with a damaged signature. */
static int add_to_crl(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		      void *arg)
{
	(void)arg;
	if (pki_revoked_at(dir->crl, cert) || !pki_has_issued(&dir->ca, cert))
		return 0;
	return server_dir_revoke(ctl, dir, cert, records_file_time(path));
}

int records_complete_crl(struct ctl *ctl, struct server_dir *dir)
{
	return records_each(ctl, dir, SERVER_DIR_REVOKED, add_to_crl, NULL);
}

int records_move_if_revoked(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			    void *arg)
{
	struct file_path to = revoked_path(dir, cert);

	(void)arg;
	if (!records_revoked_at(dir, cert))
		return 0;
	if (!access(to.s, F_OK))
		return unlink(path) ? ctl_fail_errno(ctl, path) : 0;
	return server_dir_make_parents(ctl, to) ?: newfile_rename(ctl, path, to.s);
}
