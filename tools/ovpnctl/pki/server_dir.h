/* SPDX-License-Identifier: MIT */
/* The files of one server, as Documentation/ovpnctl.rst lists them. */
#ifndef OVPNCTL_PKI_SERVER_DIR_H
#define OVPNCTL_PKI_SERVER_DIR_H

#include <limits.h>

#include "core/args.h"
#include "core/newfile.h"
#include "pki/pki.h"

#define SERVER_DIR_DEFAULT_DIR	"/etc/openvpn/server"
#define SERVER_DIR_DEFAULT_NAME	"vpn"
#define SERVER_DIR_MAX_PATH	1024

#define SERVER_DIR_CA_CERT	"ca.crt"
#define SERVER_DIR_CA_KEY	"ca.key"
#define SERVER_DIR_SERVER_CERT	"server.crt"
#define SERVER_DIR_SERVER_KEY	"server.key"
#define SERVER_DIR_WRAP_KEY	"tls-crypt-v2.key"
#define SERVER_DIR_CRL		"crl.pem"
#define SERVER_DIR_TEMPLATE	"profile.txt"
#define SERVER_DIR_CLIENTS	"clients"	/* NAME.crt */
#define SERVER_DIR_ISSUED	"issued"	/* NAME.SERIAL.crt, until it is revoked */
#define SERVER_DIR_REVOKED	"revoked"	/* SERIAL.crt */

struct server_dir {
	const char *name;
	char folder[SERVER_DIR_MAX_PATH];	/* absolute; the config adds ".conf" */
	/* Set by server_dir_open() */
	int lock;
	struct identity authority;	/* without its key, unless for a change */
	X509_CRL *crl;			/* the authority's own */
	STACK_OF(X509_CRL) *other_crls;
	bool crl_changed;
};

enum server_dir_purpose { SERVER_DIR_READ, SERVER_DIR_CHANGE, SERVER_DIR_REPAIR };

/* Returned by value, so that it can stand among arguments. */
struct path {
	char s[PATH_MAX];
};

/* The check of a command: what is wrong with its names, or NULL. */
const char *server_dir_check_names(const struct args *args);
/* Works out the paths, and touches nothing. */
int server_dir_locate(struct ctl *ctl, const struct args *args, struct server_dir *server_dir);
/* Locates and reads, and locks unless it is only to read. Always call server_dir_close(). */
int server_dir_open(struct ctl *ctl, const struct args *args, enum server_dir_purpose purpose,
		    struct server_dir *server_dir);
void server_dir_close(struct server_dir *server_dir);

ctl_printf(2) struct path server_dir_path(const struct server_dir *server_dir, const char *format, ...);

/* Like mkdir -p, for what comes before the last slash. */
int server_dir_make_parents(struct ctl *ctl, struct path path);

int server_dir_read_cert(struct ctl *ctl, const char *path, X509 **cert);
/* Appends a file to @text, and ends its last line. */
int server_dir_read_text(struct ctl *ctl, const char *path, BIO *text);

/* Collects text in memory that is wiped when it is freed. */
BIO *server_dir_text_new(void);
/* These make new files. The first frees @text, and fails unless it is @complete. */
int server_dir_write_text(struct ctl *ctl, const char *path, mode_t mode, BIO *text,
			  bool complete);
int server_dir_write_cert(struct ctl *ctl, const char *path, const X509 *cert);
int server_dir_write_key(struct ctl *ctl, const char *path, const EVP_PKEY *key);

/* site_crl.c. With @may_be_lost, an empty list stands in if we have none. */
int server_dir_read_crl(struct ctl *ctl, struct server_dir *server_dir, bool may_be_lost);
int server_dir_start_crl(struct ctl *ctl, struct server_dir *server_dir);
/* When any of the lists says that @cert was revoked, or 0. */
time_t server_dir_listed_at(const struct server_dir *server_dir, X509 *cert);
/* Changes the list in memory. */
int server_dir_revoke(struct ctl *ctl, struct server_dir *server_dir, X509 *cert, time_t when);
/* If the list has changed, signs it and replaces the file atomically. */
int server_dir_save_crl(struct ctl *ctl, struct server_dir *server_dir);

#endif /* OVPNCTL_PKI_SERVER_DIR_H */
