// SPDX-License-Identifier: MIT
/* Reads and moves the certificates in clients/, issued/, renewed/ and revoked/. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pki/records.h"

static struct file_path client_path(const struct server_dir *dir, const char *name)
{
	return server_dir_path(dir, SERVER_DIR_CLIENTS "/%s.crt", name);
}

static struct file_path serial_path(const struct server_dir *dir, const char *subdir,
				    const X509 *cert)
{
	struct cert_summary summary = pki_summarize(cert);

	return server_dir_path(dir, "%s/%s.%s.crt", subdir, summary.name, summary.serial);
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

	return err ?: scan(ctl, dir, SERVER_DIR_ISSUED, name, fn, arg) ?:
	       scan(ctl, dir, SERVER_DIR_RENEWED, name, fn, arg);
}

int records_each_unrevoked(struct ctl *ctl, struct server_dir *dir, record_fn fn, void *arg)
{
	return records_each(ctl, dir, SERVER_DIR_CLIENTS, fn, arg) ?:
	       records_each(ctl, dir, SERVER_DIR_ISSUED, fn, arg) ?:
	       records_each(ctl, dir, SERVER_DIR_RENEWED, fn, arg);
}

static int write_once(struct ctl *ctl, struct file_path path, const X509 *cert)
{
	if (!access(path.s, F_OK))
		return 0;
	return server_dir_make_parents(ctl, path) ?: server_dir_write_cert(ctl, path.s, cert);
}

int records_add(struct ctl *ctl, const struct server_dir *dir, const X509 *cert)
{
	return write_once(ctl, serial_path(dir, SERVER_DIR_ISSUED, cert), cert);
}

void records_undo_add(const struct server_dir *dir, const X509 *cert)
{
	unlink(serial_path(dir, SERVER_DIR_ISSUED, cert).s);
}

int records_set_current(struct ctl *ctl, const struct server_dir *dir, const X509 *cert)
{
	struct file_path path = client_path(dir, pki_summarize(cert).name);
	int err = server_dir_make_parents(ctl, path);
	BIO *text;

	if (err)
		return err;
	text = server_dir_text_new();
	return server_dir_replace_text(ctl, path.s, text, PEM_write_bio_X509(text, cert));
}

bool records_has_current(const struct server_dir *dir, const X509 *cert)
{
	return !access(client_path(dir, pki_summarize(cert).name).s, F_OK);
}

int records_set_renewed(struct ctl *ctl, const struct server_dir *dir, const X509 *cert)
{
	return write_once(ctl, serial_path(dir, SERVER_DIR_RENEWED, cert), cert);
}

bool records_is_renewed(const struct server_dir *dir, const X509 *cert)
{
	return !access(serial_path(dir, SERVER_DIR_RENEWED, cert).s, F_OK);
}

int records_set_revoked(struct ctl *ctl, const struct server_dir *dir, const X509 *cert)
{
	return write_once(ctl, revoked_path(dir, cert), cert);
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

int records_save_revocations(struct ctl *ctl, struct server_dir *dir, const char *name)
{
	sigset_t signals = block_signals();
	int err = server_dir_save_crl(ctl, dir) ?:
		  records_each_of(ctl, dir, name, records_move_if_revoked, NULL);

	sigprocmask(SIG_SETMASK, &signals, NULL);
	return err;
}
