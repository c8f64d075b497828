// SPDX-License-Identifier: MIT
#include "connection/crl.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/keeper.h"
#include "proto/key_file.h"

#define PEM_NAME	"X509 CRL"
#define MAX_FILE_MIB	64
#define NSEC_PER_SEC	1000000000ULL

struct crl {
	unsigned int references;
	char *path;		/* NULL if it is inline */
	bool is_dir;

	pthread_mutex_t lock;	/* over the rest */
	struct crl_stamp stamp;
	STACK_OF(X509_CRL) *lists;
};

static int add_list(STACK_OF(X509_CRL) *lists, const uint8_t *der, size_t len,
		    struct proto_cause *cause)
{
	X509_CRL *list = d2i_X509_CRL(NULL, &der, (long)len);

	ERR_clear_error();
	if (!list)
		return proto_fail(cause, "it is damaged, or not a CRL in PEM or DER form");
	if (sk_X509_CRL_push(lists, list))
		return 0;
	X509_CRL_free(list);
	return proto_fail(cause, "out of memory");
}

/* Not by OpenSSL's reader, which would skip a list that follows a stray byte. */
static int add_pem_lists(STACK_OF(X509_CRL) *lists, const char *text, size_t size,
			 struct proto_cause *cause)
{
	uint8_t *der = malloc(size + 1);
	int err = der ? 0 : proto_fail(cause, "out of memory");

	for (; !err && (text = key_file_find(text, PEM_NAME)); text++) {
		ssize_t len = key_file_read(text, PEM_NAME, der, 1, size, cause);

		err = len < 0 ? -1 : add_list(lists, der, len, cause);
	}
	free(der);
	return err;
}

/* A NUL follows the @len bytes. */
static int parse(struct crl *crl, const char *bytes, size_t len,
		 struct proto_cause *cause)
{
	STACK_OF(X509_CRL) *lists = sk_X509_CRL_new_null();
	int err;

	if (!lists)
		return proto_fail(cause, "out of memory");
	if (key_file_find(bytes, PEM_NAME))
		err = add_pem_lists(lists, bytes, len, cause);
	else
		err = add_list(lists, (const uint8_t *)bytes, len, cause);

	sk_X509_CRL_pop_free(err ? lists : crl->lists, X509_CRL_free);
	if (!err)
		crl->lists = lists;
	return err;
}

static int read_lists(struct crl *crl, int fd, size_t size, struct proto_cause *cause)
{
	size_t len = 0;
	ssize_t got = 1;
	char *bytes;
	int err;

	if (size > (size_t)MAX_FILE_MIB << 20)
		return proto_fail(cause, "it is larger than the limit of %d MiB",
				  MAX_FILE_MIB);
	bytes = calloc(1, size + 1);
	if (!bytes)
		return proto_fail(cause, "out of memory");
	while (len < size && (got = read(fd, bytes + len, size - len)) > 0)
		len += got;
	err = got < 0 ? proto_fail(cause, "%m") : parse(crl, bytes, len, cause);
	free(bytes);
	return err;
}

/* The keeper is not asked for a directory: that would lead out of the chroot. */
static int open_path(const struct crl *crl)
{
	int fd;

	if (!crl->is_dir)
		return keeper_open(crl->path);
	fd = open(crl->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static struct crl_stamp stamp_of(int fd)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return (struct crl_stamp){};
	return (struct crl_stamp){
		.inode = status.st_ino,
		.size = status.st_size,
		.modified = status.st_mtim.tv_sec * NSEC_PER_SEC + status.st_mtim.tv_nsec,
		.changed = status.st_ctim.tv_sec * NSEC_PER_SEC + status.st_ctim.tv_nsec,
	};
}

struct crl_stamp crl_stamp(const struct crl *crl)
{
	int fd = crl->path ? open_path(crl) : -1;
	struct crl_stamp stamp = stamp_of(fd);

	if (fd >= 0)
		close(fd);
	return stamp;
}

static int refresh(struct crl *crl, struct proto_cause *cause)
{
	struct crl_stamp stamp;
	int fd, err = 0;

	if (!crl->path)
		return 0;
	fd = open_path(crl);
	if (fd < 0)
		return proto_fail(cause, "%s", strerror(-fd));
	stamp = stamp_of(fd);
	if (!crl->is_dir &&
	    (!crl->lists || memcmp(&stamp, &crl->stamp, sizeof(stamp)) != 0))
		err = read_lists(crl, fd, stamp.size, cause);
	if (!err)
		crl->stamp = stamp;
	close(fd);
	return err;
}

static int explain(const struct crl *crl, const char *detail, struct proto_cause *cause)
{
	return proto_fail(cause, "crl-verify: cannot use '%s': %s",
			  crl->path ?: "<crl-verify>", detail);
}

/*
 * OpenVPN looks for the path inside its chroot, which we have not entered at
 * start-up. The keeper goes on finding a file from outside, but not a directory.
 */
static int find_path(struct crl *crl, const struct config *config,
		     struct proto_cause *cause)
{
	char *outside;
	int fd;

	if (!config->chroot)
		return refresh(crl, cause);
	if (asprintf(&outside, "%s/%s", config->chroot, crl->path) < 0)
		return proto_fail(cause, "out of memory");

	fd = crl->is_dir ? open(outside, O_PATH | O_DIRECTORY | O_CLOEXEC) :
			   keeper_open(outside);
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && !crl->is_dir) {
		free(crl->path);
		crl->path = outside;
		return refresh(crl, cause);
	}
	free(outside);
	if (fd < 0 && crl->is_dir && !access(config->chroot, F_OK))
		return proto_fail(cause, "there is no such directory inside the chroot");
	return fd < 0 ? refresh(crl, cause) : 0;
}

struct crl *crl_open(const struct config *config, struct proto_cause *cause)
{
	struct crl *crl = calloc(1, sizeof(*crl));
	const struct material *given = &config->crl;
	struct proto_cause detail;
	int err;

	if (!crl) {
		proto_fail(cause, "out of memory");
		return NULL;
	}
	crl->references = 1;
	crl->is_dir = config->crl_is_dir;
	crl->path = given->path ? strdup(given->path) : NULL;
	pthread_mutex_init(&crl->lock, NULL);

	if (crl->path)
		err = find_path(crl, config, &detail);
	else if (given->text)
		err = parse(crl, given->text, strlen(given->text), &detail);
	else
		err = proto_fail(&detail, "out of memory");
	if (err) {
		explain(crl, detail.text, cause);
		crl_put(crl);
		return NULL;
	}
	if (crl->path && !crl->is_dir)
		keeper_entrust_input(crl->path);
	return crl;
}

struct crl *crl_hold(struct crl *crl)
{
	if (crl)
		crl->references++;
	return crl;
}

void crl_put(struct crl *crl)
{
	if (!crl || --crl->references)
		return;
	sk_X509_CRL_pop_free(crl->lists, X509_CRL_free);
	pthread_mutex_destroy(&crl->lock);
	free(crl->path);
	free(crl);
}

/* Returns 1 if a file is named after its serial number, 0 or -errno. */
static int is_in_directory(int directory, const X509 *cert)
{
	char *serial = proto_cert_serial(cert, false);
	struct stat status;
	int found = -ENOMEM;

	if (serial && !fstatat(directory, serial, &status, AT_SYMLINK_NOFOLLOW))
		found = 1;
	else if (serial)
		found = errno == ENOENT ? 0 : -errno;
	OPENSSL_free(serial);
	return found;
}

static enum crl_verdict search_directory(const struct crl *crl, STACK_OF(X509) *chain,
					 struct proto_cause *cause)
{
	int fd = open_path(crl), found = MIN(fd, 0);
	const X509 *cert = NULL;

	for (int i = 0; !found && i < sk_X509_num(chain); i++) {
		cert = sk_X509_value(chain, i);
		found = is_in_directory(fd, cert);
	}
	if (fd >= 0)
		close(fd);

	if (found < 0) {
		explain(crl, strerror(-found), cause);
		return CRL_UNREADABLE;
	}
	if (found)
		proto_cert_refuse(cause, sk_X509_value(chain, 0), cert,
				  "it has been revoked");
	return found ? CRL_REFUSED : CRL_PASSED;
}

static enum crl_verdict verify(const struct proto_tls *tls, STACK_OF(X509) *chain,
			       STACK_OF(X509_CRL) *lists, struct proto_cause *cause)
{
	int result = proto_tls_verify(tls, chain, lists, cause);

	if (result < 0)
		return CRL_REFUSED;
	return result ? CRL_UNCOVERED : CRL_PASSED;
}

enum crl_verdict crl_judge(struct crl *crl, const struct proto_tls *tls,
			   STACK_OF(X509) *chain, struct proto_cause *cause)
{
	struct proto_cause detail;
	enum crl_verdict verdict;
	int err;

	if (!crl || crl->is_dir || !sk_X509_num(chain)) {
		verdict = verify(tls, chain, NULL, cause);
		if (verdict == CRL_PASSED && crl && sk_X509_num(chain))
			return search_directory(crl, chain, cause);
		return verdict;
	}

	pthread_mutex_lock(&crl->lock);
	err = refresh(crl, &detail);
	verdict = verify(tls, chain, crl->lists, cause);
	pthread_mutex_unlock(&crl->lock);
	if (!err || verdict == CRL_REFUSED)
		return verdict;
	explain(crl, detail.text, cause);
	return CRL_UNREADABLE;
}
