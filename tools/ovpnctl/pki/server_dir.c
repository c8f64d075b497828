// SPDX-License-Identifier: MIT
/* Locates and locks a server's directory, and reads and writes its files. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <openssl/pem.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "common/ip.h"

#include "core/text.h"
#include "pki/input.h"
#include "pki/server_dir.h"

#define MAX_TEXT_FILE	65536
#define MAX_SERVER_NAME	32
/* With "remote" and the port, a line that OpenVPN can read. */
#define MAX_HOST	230
#define WORD_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool is_word(const char *text, size_t max_len)
{
	size_t len = strspn(text, WORD_CHARACTERS);

	return !text[len] && len <= max_len && !strchr(".-", text[0]);
}

static bool is_host(const char *text)
{
	struct ovpn_ip ip;

	if (strchr(text, ':'))
		return ip_parse(text, AF_INET6, &ip);
	if (!text[strspn(text, "0123456789.")])
		return ip_parse(text, AF_INET, &ip);
	return is_word(text, MAX_HOST);
}

/* A client's name becomes a file name, in clients/ and in a client-config-dir. */
static bool is_client_name(const char *text)
{
	size_t len = strlen(text);

	return len <= PKI_MAX_NAME && text_is_printable(text) && !strchr(text, '/') &&
	       !strchr(".- ", text[0]) && text[len - 1] != ' ';
}

const char *server_dir_check_names(const struct args *args)
{
	const char *client = args->of[P_CLIENT].text ?: args->of[P_NEW_CLIENT].text;
	const char *server = args->of[P_SERVER].text, *host = args->of[P_HOST].text;

	if (host && !is_host(host))
		return "HOST must be a host name or an IP address, without a port";
	if (server && !is_word(server, MAX_SERVER_NAME))
		return "server must be up to 32 letters, digits, '.', '_' and '-', and not start with '.' or '-'";
	if (client && !is_client_name(client))
		return "NAME must be up to 64 bytes of printable UTF-8, with no '/', no '.' or '-' in front and no space at either end";
	return NULL;
}

int server_dir_locate(struct ctl *ctl, const struct args *args, struct server_dir *dir)
{
	const char *parent = args->of[P_DIR].text ?: SERVER_DIR_DEFAULT_PARENT;
	int parent_len = strlen(parent);
	char cwd[PATH_MAX] = "";

	*dir = (struct server_dir){
		.name = args->of[P_SERVER].text ?: SERVER_DIR_DEFAULT_NAME,
		.lock = -1,
	};
	if (parent[0] != '/' && !getcwd(cwd, sizeof(cwd)))
		return ctl_fail_errno(ctl, "the current directory");
	while (parent_len && parent[parent_len - 1] == '/')
		parent_len--;

	if (snprintf(dir->path, sizeof(dir->path), "%s%s%.*s/%s", cwd,
		     cwd[0] ? "/" : "", parent_len, parent, dir->name) >= SERVER_DIR_MAX_PATH)
		return ctl_fail(ctl, -ENAMETOOLONG, "the path of dir is too long");
	if (!text_is_printable(dir->path))
		return ctl_fail(ctl, -EINVAL, "the path of dir must be printable UTF-8");
	return 0;
}

struct file_path server_dir_path(const struct server_dir *dir, const char *format, ...)
{
	struct file_path path;
	int len = snprintf(path.s, sizeof(path.s), "%s/", dir->path);
	va_list ap;

	va_start(ap, format);
	vsnprintf(path.s + len, sizeof(path.s) - len, format, ap);
	va_end(ap);
	return path;
}

int server_dir_make_parents(struct ctl *ctl, struct file_path path)
{
	mode_t mask = umask(0);
	int err = 0;

	for (char *slash = path.s; !err && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (access(path.s, F_OK) && mkdir(path.s, MODE_DIRECTORY) && errno != EEXIST)
			err = ctl_fail_errno(ctl, path.s);
		*slash = '/';
	}
	umask(mask);
	return err;
}

static int remove_entry(const char *path, const struct stat *entry, int type,
			struct FTW *walk)
{
	(void)entry, (void)type, (void)walk;
	return remove(path);
}

void server_dir_remove(const char *path)
{
	nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int server_dir_create(struct ctl *ctl, struct server_dir *dir,
		      int (*fill)(struct ctl *ctl, struct server_dir *dir, void *arg), void *arg)
{
	struct file_path final;
	int err;

	snprintf(final.s, sizeof(final.s), "%s", dir->path);
	if (snprintf(dir->path, sizeof(dir->path), "%s.XXXXXX", final.s) >= SERVER_DIR_MAX_PATH)
		return ctl_fail(ctl, -ENAMETOOLONG, "the path of dir is too long");
	err = server_dir_make_parents(ctl, final);
	if (err || !mkdtemp(dir->path))
		return err ?: ctl_fail_errno(ctl, final.s);

	err = fill(ctl, dir, arg);
	/* The server reads the revocation list after it has given up root. */
	if (!err && chmod(dir->path, MODE_DIRECTORY))
		err = ctl_fail_errno(ctl, dir->path);
	err = err ?: newfile_rename(ctl, dir->path, final.s);
	if (err)
		server_dir_remove(dir->path);
	dir->path[strlen(final.s)] = '\0';
	return err;
}

BIO *server_dir_text_new(void)
{
	return BIO_new(BIO_s_secmem());
}

bool server_dir_print_quoted(BIO *text, const char *word)
{
	bool ok = BIO_puts(text, "\"") > 0;

	for (const char *c = word; ok && *c; c++)
		ok = BIO_printf(text, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c) > 0;
	return ok && BIO_puts(text, "\"") > 0;
}

bool server_dir_print_path(BIO *text, const char *option, const char *path)
{
	return BIO_printf(text, "%s ", option) > 0 && server_dir_print_quoted(text, path) &&
	       BIO_puts(text, "\n") > 0;
}

int server_dir_read_cert(struct ctl *ctl, const char *path, X509 **cert)
{
	BIO *text = server_dir_text_new();
	int err = server_dir_read_text(ctl, path, text);

	if (!err && !PEM_read_bio_X509(text, cert, NULL, NULL))
		err = ctl_fail(ctl, -EINVAL, "%s is not a certificate; restore it from a backup",
			       path);
	BIO_free(text);
	return err;
}

struct key_reader {
	struct ctl *ctl;
	const char *file;	/* of the pass phrase, or NULL to ask */
	int err;
};

static int give_passphrase(char *buf, int size, int writing, void *arg)
{
	struct key_reader *reader = arg;

	(void)writing;
	reader->err = reader->err ?: input_ca_passphrase(reader->ctl, reader->file, buf, size);
	return reader->err ? -1 : (int)strlen(buf);
}

int server_dir_read_ca_key(struct ctl *ctl, const struct args *args, struct server_dir *dir,
			   const char *path)
{
	struct key_reader reader = { ctl, args->of[P_CA_PASSPHRASE].text, 0 };
	struct identity *ca = &dir->ca;
	BIO *text = server_dir_text_new();
	int err = server_dir_read_text(ctl, path, text);

	if (!err && !PEM_read_bio_PrivateKey(text, &ca->key, give_passphrase, &reader))
		err = reader.err ?:
		      ctl_fail(ctl, -EINVAL, "%s is not a key, or the pass phrase is wrong", path);
	if (!err && !X509_check_private_key(ca->cert, ca->key))
		err = ctl_fail(ctl, -EINVAL, "%s is not the key of the first certificate in " SERVER_DIR_CA_CERT,
			       path);
	BIO_free(text);
	return err;
}

int server_dir_check_ca(struct ctl *ctl, const struct server_dir *dir)
{
	if (pki_summarize(dir->ca.cert).expires > time(NULL))
		return 0;
	return ctl_fail(ctl, -EKEYEXPIRED, "%s has expired",
			server_dir_path(dir, SERVER_DIR_CA_CERT).s);
}

/* The lock is on the key, which other users cannot open and so cannot hold. */
static int lock_for_change(struct ctl *ctl, const struct args *args, struct server_dir *dir)
{
	struct file_path key = server_dir_path(dir, SERVER_DIR_CA_KEY);

	dir->lock = open(key.s, O_RDONLY | O_CLOEXEC);
	if (dir->lock < 0 || flock(dir->lock, LOCK_EX))
		return ctl_fail_errno(ctl, key.s);
	return server_dir_read_ca_key(ctl, args, dir, key.s);
}

int server_dir_open(struct ctl *ctl, const struct args *args, enum server_dir_purpose purpose,
		    struct server_dir *dir)
{
	int err = server_dir_locate(ctl, args, dir);

	if (err)
		return err;
	if (access(dir->path, F_OK) && errno == ENOENT)
		return ctl_fail(ctl, -ENOENT, "there is no %s; run 'ovpnctl init', or give server or dir",
				dir->path);

	err = server_dir_read_cert(ctl, server_dir_path(dir, SERVER_DIR_CA_CERT).s, &dir->ca.cert);
	if (!err && purpose != SERVER_DIR_READ)
		err = lock_for_change(ctl, args, dir);
	return err ?: server_dir_read_crl(ctl, dir, purpose == SERVER_DIR_REPAIR);
}

void server_dir_close(struct server_dir *dir)
{
	identity_release(&dir->ca);
	X509_CRL_free(dir->crl);
	sk_X509_CRL_pop_free(dir->other_crls, X509_CRL_free);
	if (dir->lock >= 0)
		close(dir->lock);
}

int server_dir_read_text(struct ctl *ctl, const char *path, BIO *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), len, err = 0;
	char bytes[MAX_TEXT_FILE + 1];

	if (fd < 0)
		return ctl_fail_errno(ctl, path);
	len = ctl_read_all(ctl, fd, path, bytes, MAX_TEXT_FILE);
	close(fd);

	if (len < 0) {
		err = len;
	} else if (!len || memchr(bytes, '\0', len)) {
		err = ctl_fail(ctl, -EINVAL, "%s is %s", path, len ? "not UTF-8 text" : "empty");
	} else {
		if (bytes[len - 1] != '\n')
			bytes[len++] = '\n';
		if (BIO_write(text, bytes, len) != len)
			err = pki_fail(ctl, path);
	}
	explicit_bzero(bytes, sizeof(bytes));
	return err;
}

int server_dir_write_text(struct ctl *ctl, const char *path, mode_t mode, BIO *text,
			  bool complete)
{
	char *bytes = NULL;
	long len = BIO_get_mem_data(text, &bytes);
	int err = complete ? newfile_write(ctl, path, mode, bytes, len) :
			     pki_fail(ctl, path);

	BIO_free(text);
	return err;
}

int server_dir_replace_text(struct ctl *ctl, const char *path, BIO *text, bool complete)
{
	char *bytes = NULL;
	long len = BIO_get_mem_data(text, &bytes);
	int err;

	if (complete) {
		errno = -io_replace_file(path, MODE_PUBLIC, bytes, len);
		err = errno ? ctl_fail_errno(ctl, path) : 0;
	} else {
		err = pki_fail(ctl, path);
	}
	BIO_free(text);
	return err;
}

int server_dir_write_cert(struct ctl *ctl, const char *path, const X509 *cert)
{
	BIO *text = server_dir_text_new();

	return server_dir_write_text(ctl, path, MODE_PUBLIC, text,
				     PEM_write_bio_X509(text, cert));
}

int server_dir_write_key(struct ctl *ctl, const char *path, const EVP_PKEY *key)
{
	BIO *text = server_dir_text_new();

	return server_dir_write_text(ctl, path, MODE_SECRET, text,
				     PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0,
							      NULL, NULL));
}
