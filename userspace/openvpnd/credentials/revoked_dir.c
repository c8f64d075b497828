// SPDX-License-Identifier: MIT
/* Looks up certificates in the revoked/ directory of a PKI that ovpnctl made. */
#include "credentials/revoked_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In bytes: of the serial numbers that ovpnctl draws, and of those that it may have adopted. */
#define RANDOM_SERIAL_LEN	16
#define MAX_SERIAL_LEN		20

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* revoked/ may be made later, and the daemon's user may be shut out of its parent. */
static struct {
	bool tried;
	char crl_path[PATH_MAX];	/* empty unless the directory is ovpnctl's */
	int parent, revoked;		/* descriptors or -errno */
} dirs;

static const char *sibling_path(char path[PATH_MAX], const char *crl_path, const char *name)
{
	const char *slash = strrchr(crl_path, '/');

	snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - crl_path) : 0, crl_path, name);
	return path;
}

static int find(int directory, const char *path)
{
	if (!faccessat(directory, path, F_OK, AT_EACCESS))
		return 1;
	return errno == ENOENT ? 0 : -errno;
}

/* The record of an adopted certificate whose file was lost has another key and signature. */
static bool has_same_issuer(X509 *recorded, const X509 *cert)
{
	const ASN1_OCTET_STRING *ours = X509_get0_authority_key_id(recorded);
	const ASN1_OCTET_STRING *theirs = X509_get0_authority_key_id((X509 *)cert);

	return !X509_issuer_name_cmp(recorded, cert) &&
	       !(ours && theirs && ASN1_OCTET_STRING_cmp(ours, theirs));
}

/* A short serial number may be a counter's, which another CA in the chain has used too. */
static int find_cert(int directory, const char *path, const X509 *cert)
{
	X509 *recorded;
	int fd, found;
	BIO *file;

	if (ASN1_STRING_length(X509_get0_serialNumber(cert)) >= RANDOM_SERIAL_LEN)
		return find(directory, path);
	fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;
	file = BIO_new_fd(fd, BIO_NOCLOSE);
	recorded = file ? PEM_read_bio_X509(file, NULL, NULL, "") : NULL;
	found = recorded ? has_same_issuer(recorded, cert) : -EINVAL;
	ERR_clear_error();
	X509_free(recorded);
	BIO_free(file);
	close(fd);
	return found;
}

/* From an ordinary descriptor ".." would lead out of the chroot, but not from a detached mount. */
static int open_directory(const char *path, bool will_chroot)
{
	long fd = will_chroot ? syscall(SYS_open_tree, AT_FDCWD, path,
					OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC) :
				open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

static bool is_of_ovpnctl(const char *crl_path)
{
	char path[PATH_MAX];

	return find(AT_FDCWD, sibling_path(path, crl_path, "clients")) > 0 ||
	       find(AT_FDCWD, sibling_path(path, crl_path, "ca.key")) > 0;
}

void revoked_dir_open(const char *crl_path, const char *found_at, bool will_chroot)
{
	char path[PATH_MAX];

	pthread_mutex_lock(&lock);
	if (!dirs.tried && is_of_ovpnctl(found_at)) {
		snprintf(dirs.crl_path, sizeof(dirs.crl_path), "%s", crl_path);
		dirs.parent = open_directory(sibling_path(path, found_at, "."), will_chroot);
		dirs.revoked = open_directory(sibling_path(path, found_at, "revoked"), will_chroot);
	}
	dirs.tried = true;
	pthread_mutex_unlock(&lock);
}

static int find_in_open_dirs(const char *name, const X509 *cert)
{
	int found = dirs.parent < 0 ? dirs.parent : find_cert(dirs.parent, name, cert);

	return found < 0 && dirs.revoked >= 0 ?
	       find_cert(dirs.revoked, strchr(name, '/') + 1, cert) : found;
}

int revoked_dir_has(const char *crl_path, const X509 *cert)
{
	char hex[2 * MAX_SERIAL_LEN + 1], name[sizeof(hex) + sizeof("revoked/.crt")];
	char path[PATH_MAX];
	const ASN1_INTEGER *serial = X509_get0_serialNumber(cert);
	int found;

	if (!ASN1_STRING_length(serial) || ASN1_STRING_length(serial) > MAX_SERIAL_LEN ||
	    !OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, ASN1_STRING_get0_data(serial),
				   ASN1_STRING_length(serial), '\0'))
		return 0;
	snprintf(name, sizeof(name), "revoked/%s.crt", hex);
	if (find_cert(AT_FDCWD, sibling_path(path, crl_path, name), cert) > 0)
		return 1;

	pthread_mutex_lock(&lock);
	found = strcmp(crl_path, dirs.crl_path) ? 0 : find_in_open_dirs(name, cert);
	pthread_mutex_unlock(&lock);
	return found;
}
