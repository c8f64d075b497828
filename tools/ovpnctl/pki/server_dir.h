/* SPDX-License-Identifier: MIT */
/* The files of one server, as Documentation/ovpnctl.rst lists them. */
#ifndef OVPNCTL_PKI_SERVER_DIR_H
#define OVPNCTL_PKI_SERVER_DIR_H

#include <limits.h>

#include "core/args.h"
#include "core/newfile.h"
#include "pki/pki.h"

#define SERVER_DIR_DEFAULT_PARENT	"/etc/openvpn/server"
#define SERVER_DIR_DEFAULT_NAME	"vpn"
#define SERVER_DIR_MAX_PATH	1024

#define SERVER_DIR_CA_CERT	"ca.crt"
#define SERVER_DIR_CA_KEY	"ca.key"
#define SERVER_DIR_SERVER_CERT	"server.crt"
#define SERVER_DIR_SERVER_KEY	"server.key"
#define SERVER_DIR_TLS_CRYPT_KEY	"tls-crypt-v2.key"
/* Tells an adopted server that never had that key from one that has lost it. */
#define SERVER_DIR_NO_TLS_CRYPT_KEY	"no-tls-crypt-v2"
#define SERVER_DIR_CRL		"crl.pem"
#define SERVER_DIR_TEMPLATE	"profile.txt"
#define SERVER_DIR_POOL		"ipp.txt"
#define SERVER_DIR_SOCKET	"management.sock"
#define SERVER_DIR_CLIENTS	"clients"	/* NAME.crt */
#define SERVER_DIR_ISSUED	"issued"	/* NAME.SERIAL.crt, until it is revoked */
#define SERVER_DIR_RENEWED	"renewed"	/* the same, once a newer one replaces it */
#define SERVER_DIR_REVOKED	"revoked"	/* SERIAL.crt */

struct server_dir {
	const char *name;
	char path[SERVER_DIR_MAX_PATH];	/* absolute; the config is PATH.conf */
	/* Set by server_dir_open() */
	int lock;
	struct identity ca;		/* SERVER_DIR_READ loads no key */
	X509_CRL *crl;			/* the CRL that @ca has signed */
	STACK_OF(X509_CRL) *other_crls;
	bool crl_changed;
};

enum server_dir_purpose { SERVER_DIR_READ, SERVER_DIR_CHANGE, SERVER_DIR_REPAIR };

/* Returned by value, so that it can stand among arguments. */
struct file_path {
	char s[PATH_MAX];
};

/* For command.check: returns what is wrong with HOST, NAME or `server`, or NULL. */
const char *server_dir_check_names(const struct args *args);
/* Works out the paths, and touches nothing. */
int server_dir_locate(struct ctl *ctl, const struct args *args, struct server_dir *dir);
/*
 * Reads the CA and the CRLs and, except for SERVER_DIR_READ, locks the directory.
 * Call server_dir_close() after a failure too.
 */
int server_dir_open(struct ctl *ctl, const struct args *args, enum server_dir_purpose purpose,
		    struct server_dir *dir);
void server_dir_close(struct server_dir *dir);
/* Reads the key of @dir->ca.cert from @path, with the pass phrase that @args or the user gives. */
int server_dir_read_ca_key(struct ctl *ctl, const struct args *args, struct server_dir *dir,
			   const char *path);
/* Fails if the CA has expired. */
int server_dir_check_ca(struct ctl *ctl, const struct server_dir *dir);

ctl_printf(2)
struct file_path server_dir_path(const struct server_dir *dir, const char *format, ...);

/* Like mkdir -p, for what comes before the last slash. */
int server_dir_make_parents(struct ctl *ctl, struct file_path path);

/* Has @fill write the files under another name, so that the directory appears whole. */
int server_dir_create(struct ctl *ctl, struct server_dir *dir,
		      int (*fill)(struct ctl *ctl, struct server_dir *dir, void *arg), void *arg);
/* Undoes server_dir_create(). */
void server_dir_remove(const char *path);

int server_dir_read_cert(struct ctl *ctl, const char *path, X509 **cert);
/* Appends a file to @text, and ends its last line. */
int server_dir_read_text(struct ctl *ctl, const char *path, BIO *text);

/* Collects text in memory that is wiped when it is freed. */
BIO *server_dir_text_new(void);
/* These append a word of an OpenVPN config, and the line of an @option that names a file. */
bool server_dir_print_quoted(BIO *text, const char *word);
bool server_dir_print_path(BIO *text, const char *option, const char *path);
/* Makes a new file, and frees @text. Fails unless @text is @complete. */
int server_dir_write_text(struct ctl *ctl, const char *path, mode_t mode, BIO *text,
			  bool complete);
/* As server_dir_write_text(), but replaces a file atomically. A new one is public. */
int server_dir_replace_text(struct ctl *ctl, const char *path, BIO *text, bool complete);
int server_dir_write_cert(struct ctl *ctl, const char *path, const X509 *cert);
int server_dir_write_key(struct ctl *ctl, const char *path, const EVP_PKEY *key);

/* With @may_be_missing, starts an empty CRL if crl.pem has none from our CA. */
int server_dir_read_crl(struct ctl *ctl, struct server_dir *dir, bool may_be_missing);
int server_dir_start_crl(struct ctl *ctl, struct server_dir *dir);
/* Adds the CRLs in @text, which came from @path, to those of @dir. */
int server_dir_merge_crls(struct ctl *ctl, struct server_dir *dir, const char *path,
			  const char *text);
/* When any CRL in crl.pem says that @cert was revoked, or 0. */
time_t server_dir_listed_at(const struct server_dir *dir, X509 *cert);
/* Adds @cert to @dir->crl, in memory. */
int server_dir_revoke(struct ctl *ctl, struct server_dir *dir, X509 *cert, time_t when);
/* If @dir->crl has changed, signs it and replaces the file atomically. */
int server_dir_save_crl(struct ctl *ctl, struct server_dir *dir);

#endif /* OVPNCTL_PKI_SERVER_DIR_H */
