// SPDX-License-Identifier: MIT
/* Parses CRLs, and decides which stay in force when their files change. */
#include "credentials/crl_lists.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/key_file.h"
#include "proto/tls_verify.h"

#define PEM_NAME	"X509 CRL"
#define MAX_FILE_MIB	64
#define NSEC_PER_SEC	1000000000ULL

static int add_list(STACK_OF(X509_CRL) *lists, const uint8_t *der, size_t len,
		    struct errmsg *cause)
{
	X509_CRL *list = d2i_X509_CRL(NULL, &der, (long)len);

	ERR_clear_error();
	if (!list)
		return errmsg_set(cause, "it is damaged, or not a CRL in PEM or DER form");
	if (sk_X509_CRL_push(lists, list) > 0)
		return 0;
	X509_CRL_free(list);
	return errmsg_set(cause, "out of memory");
}

/*
 * Avoids OpenSSL's PEM reader, which would skip a CRL that follows a stray byte. @text
 * must have a NUL after its @size bytes.
 */
static int add_lists(STACK_OF(X509_CRL) *lists, const char *text, size_t size,
		     struct errmsg *cause)
{
	uint8_t *der;
	int err;

	if (!key_file_find(text, PEM_NAME))
		return add_list(lists, (const uint8_t *)text, size, cause);
	der = malloc(size + 1);
	err = der ? 0 : errmsg_set(cause, "out of memory");
	for (; !err && (text = key_file_find(text, PEM_NAME)); text++) {
		ssize_t len = key_file_read(text, PEM_NAME, der, 1, size, cause);

		err = len < 0 ? -1 : add_list(lists, der, len, cause);
	}
	free(der);
	return err;
}

/* Clears *@stamp, to force another read, if the error may be temporary. */
static int add_file(STACK_OF(X509_CRL) *lists, int fd, struct crl_stamp *stamp,
		    struct errmsg *cause)
{
	size_t size = crl_stamp_of(fd).size, len = 0;
	ssize_t got = 1;
	char *bytes;
	int err;

	if (size > (size_t)MAX_FILE_MIB << 20)
		return errmsg_set(cause, "it is larger than the limit of %d MiB",
				  MAX_FILE_MIB);
	bytes = fd < 0 ? NULL : calloc(1, size + 1);
	while (bytes && len < size && (got = read(fd, bytes + len, size - len)) > 0)
		len += got;
	if (bytes && got >= 0) {
		err = add_lists(lists, bytes, len, cause);
	} else {
		err = errmsg_set(cause, "%s", strerror(fd < 0 ? -fd : errno));
		*stamp = (struct crl_stamp){};
	}
	free(bytes);
	return err;
}

static const ASN1_OCTET_STRING *extension_of(const X509_CRL *list, int nid)
{
	int index = X509_CRL_get_ext_by_NID(list, nid, -1);

	return index < 0 ? NULL : X509_EXTENSION_get_data(X509_CRL_get_ext(list, index));
}

/* Both are delta lists or neither is, and they cover the same certificates and reasons. */
static bool are_same_kind(const X509_CRL *a, const X509_CRL *b)
{
	const ASN1_OCTET_STRING *scope_a = extension_of(a, NID_issuing_distribution_point);
	const ASN1_OCTET_STRING *scope_b = extension_of(b, NID_issuing_distribution_point);

	if (!extension_of(a, NID_delta_crl) != !extension_of(b, NID_delta_crl))
		return false;
	return scope_a && scope_b ? !ASN1_OCTET_STRING_cmp(scope_a, scope_b) : scope_a == scope_b;
}

static bool is_superseded(X509_CRL *old, STACK_OF(X509_CRL) *fresh, int count,
			  const struct proto_tls *tls)
{
	for (int i = 0; i < count; i++) {
		X509_CRL *list = sk_X509_CRL_value(fresh, i);

		if (are_same_kind(list, old) && proto_crls_have_same_signer(tls, list, old) &&
		    (!proto_crl_has_expired(list) || proto_crl_has_expired(old)))
			return true;
	}
	return false;
}

/* A CA keeps its old list if @fresh has none of that kind, or only one that has expired. */
static void put_in_force(struct crl_lists *lists, STACK_OF(X509_CRL) *fresh,
			 const struct proto_tls *tls)
{
	int count = sk_X509_CRL_num(fresh);
	X509_CRL *old;

	while ((old = sk_X509_CRL_pop(lists->in_force)))
		if (is_superseded(old, fresh, count, tls) || sk_X509_CRL_push(fresh, old) <= 0)
			X509_CRL_free(old);
	sk_X509_CRL_free(lists->in_force);
	lists->in_force = fresh;
	lists->changes++;
}

static void apply_if_valid(struct crl_lists *lists, STACK_OF(X509_CRL) *fresh, int err,
			   const struct proto_tls *tls)
{
	if (err || (tls && proto_tls_check_crls(tls, fresh, &lists->problem))) {
		sk_X509_CRL_pop_free(fresh, X509_CRL_free);
		return;
	}
	*lists->problem.text = '\0';
	put_in_force(lists, fresh, tls);
}

void crl_lists_parse(struct crl_lists *lists, const char *text, const struct proto_tls *tls)
{
	STACK_OF(X509_CRL) *fresh = sk_X509_CRL_new_null();

	apply_if_valid(lists, fresh, add_lists(fresh, text, strlen(text), &lists->problem), tls);
}

static struct crl_stamp stamp_of(const struct stat *status)
{
	return (struct crl_stamp){
		.inode = status->st_ino,
		.size = status->st_size,
		.modified = status->st_mtim.tv_sec * NSEC_PER_SEC + status->st_mtim.tv_nsec,
		.changed = status->st_ctim.tv_sec * NSEC_PER_SEC + status->st_ctim.tv_nsec,
	};
}

struct crl_stamp crl_stamp_of(int fd)
{
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? (struct crl_stamp){} : stamp_of(&status);
}

void crl_stamp_add(struct crl_stamp *sum, struct crl_stamp stamp)
{
	sum->inode += stamp.inode;
	sum->size += stamp.size;
	sum->modified += stamp.modified;
	sum->changed += stamp.changed;
}

static bool update_stamp(struct crl_lists *lists, struct crl_stamp stamp)
{
	bool changed = !stamp.changed || memcmp(&stamp, &lists->stamp, sizeof(stamp)) != 0;

	lists->stamp = stamp;
	return changed;
}

void crl_lists_read_file(struct crl_lists *lists, int fd, const struct proto_tls *tls)
{
	STACK_OF(X509_CRL) *fresh;

	if (!update_stamp(lists, crl_stamp_of(fd)))
		return;
	fresh = sk_X509_CRL_new_null();
	apply_if_valid(lists, fresh, add_file(fresh, fd, &lists->stamp, &lists->problem), tls);
}

/* "openssl rehash" links each CRL as HASH.rN. */
static const char *next_link(DIR *dir)
{
	const struct dirent *entry;

	while ((entry = readdir(dir)))
		if (!fnmatch("????????.r[0-9]*", entry->d_name, 0))
			return entry->d_name;
	return NULL;
}

/* One bad file does not keep the lists of other CAs out of force. */
static void read_links(struct crl_lists *lists, DIR *dir, const struct proto_tls *tls)
{
	STACK_OF(X509_CRL) *fresh = sk_X509_CRL_new_null();
	struct errmsg detail;
	const char *name;

	*lists->problem.text = '\0';
	if (!fresh) {
		lists->stamp = (struct crl_stamp){};
		errmsg_set(&lists->problem, "out of memory");
		return;
	}
	rewinddir(dir);
	while ((name = next_link(dir))) {
		int fd = openat(dirfd(dir), name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (add_file(fresh, fd < 0 ? -errno : fd, &lists->stamp, &detail))
			errmsg_set(&lists->problem, "%s: %s", name, detail.text);
		if (fd >= 0)
			close(fd);
	}
	put_in_force(lists, fresh, tls);
}

void crl_lists_read_capath(struct crl_lists *lists, const char *path,
			   const struct proto_tls *tls)
{
	DIR *dir = opendir(path);
	struct crl_stamp stamp;
	struct stat status;
	const char *name;

	if (!dir) {
		errmsg_set(&lists->problem, "%m");
		lists->stamp = (struct crl_stamp){};
		return;
	}
	stamp = crl_stamp_of(dirfd(dir));
	while ((name = next_link(dir)))
		if (!fstatat(dirfd(dir), name, &status, 0))
			crl_stamp_add(&stamp, stamp_of(&status));
	if (update_stamp(lists, stamp))
		read_links(lists, dir, tls);
	closedir(dir);
}

static bool is_outlasted(X509_CRL *list, time_t end, STACK_OF(X509_CRL) *others,
			 const struct proto_tls *tls)
{
	for (int i = 0; i < sk_X509_CRL_num(others); i++) {
		X509_CRL *other = sk_X509_CRL_value(others, i);
		time_t other_end = proto_unix_time(X509_CRL_get0_nextUpdate(other));

		if ((!other_end || other_end > end) &&
		    (other == list || proto_crls_have_same_signer(tls, list, other)))
			return true;
	}
	return false;
}

time_t crl_lists_expiry(const struct crl_lists *lists, const struct proto_tls *tls)
{
	time_t first = 0;

	for (int i = 0; i < sk_X509_CRL_num(lists->in_force); i++) {
		X509_CRL *list = sk_X509_CRL_value(lists->in_force, i);
		time_t end = proto_unix_time(X509_CRL_get0_nextUpdate(list));

		if (!is_outlasted(list, end, lists->in_force, tls))
			first = proto_earlier(first, end);
	}
	return first;
}

void crl_lists_free(struct crl_lists *lists)
{
	sk_X509_CRL_pop_free(lists->in_force, X509_CRL_free);
}
