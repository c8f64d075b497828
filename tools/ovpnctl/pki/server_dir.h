/* SPDX-License-Identifier: MIT */
/* The files of one server, as Documentation/ovpnctl.rst lists them. */
#ifndef OVPNCTL_PKI_SERVER_DIR_H
#define OVPNCTL_PKI_SERVER_DIR_H

#include <limits.h>

#include "args.h"
#include "pki/newfile.h"
#include "pki/pki.h"

#define SITE_DEFAULT_DIR	"/etc/openvpn/server"
#define SITE_DEFAULT_NAME	"vpn"
#define SITE_MAX_PATH		1024

#define SITE_CA_CERT		"ca.crt"
#define SITE_CA_KEY		"ca.key"
#define SITE_SERVER_CERT	"server.crt"
#define SITE_SERVER_KEY		"server.key"
#define SITE_WRAP_KEY		"tls-crypt-v2.key"
#define SITE_CRL		"crl.pem"
#define SITE_TEMPLATE		"profile.txt"
#define SITE_CLIENTS		"clients"	/* NAME.crt */
#define SITE_ISSUED		"issued"	/* NAME.SERIAL.crt, until it is revoked */
#define SITE_REVOKED		"revoked"	/* SERIAL.crt */

struct site {
	const char *name;
	char folder[SITE_MAX_PATH];	/* absolute; the config adds ".conf" */
	/* Set by site_open() */
	int lock;
	struct identity authority;	/* without its key, unless for a change */
	X509_CRL *crl;			/* the authority's own */
	STACK_OF(X509_CRL) *other_crls;
	bool crl_changed;
};

enum site_purpose { SITE_READ, SITE_CHANGE, SITE_REPAIR };

/* Returned by value, so that it can stand among arguments. */
struct path {
	char s[PATH_MAX];
};

/* The check of a command: what is wrong with its names, or NULL. */
const char *site_check_names(const struct args *args);
/* Works out the paths, and touches nothing. */
int site_locate(struct ctl *ctl, const struct args *args, struct site *site);
/* Locates and reads, and locks unless it is only to read. Always call site_close(). */
int site_open(struct ctl *ctl, const struct args *args, enum site_purpose purpose,
	      struct site *site);
void site_close(struct site *site);

ctl_printf(2) struct path site_path(const struct site *site, const char *format, ...);

/* Like mkdir -p, for what comes before the last slash. */
int site_make_parents(struct ctl *ctl, struct path path);

int site_read_cert(struct ctl *ctl, const char *path, X509 **cert);
/* Appends a file to @text, and ends its last line. */
int site_read_text(struct ctl *ctl, const char *path, BIO *text);

/* Collects text in memory that is wiped when it is freed. */
BIO *site_text_new(void);
/* These make new files. The first frees @text, and fails unless it is @complete. */
int site_write_text(struct ctl *ctl, const char *path, mode_t mode, BIO *text,
		    bool complete);
int site_write_cert(struct ctl *ctl, const char *path, const X509 *cert);
int site_write_key(struct ctl *ctl, const char *path, const EVP_PKEY *key);

/* site_crl.c. With @may_be_lost, an empty list stands in if we have none. */
int site_read_crl(struct ctl *ctl, struct site *site, bool may_be_lost);
int site_start_crl(struct ctl *ctl, struct site *site);
/* When any of the lists says that @cert was revoked, or 0. */
time_t site_listed_at(const struct site *site, X509 *cert);
/* Changes the list in memory. */
int site_revoke(struct ctl *ctl, struct site *site, X509 *cert, time_t when);
/* If the list has changed, signs it and replaces the file atomically. */
int site_save_crl(struct ctl *ctl, struct site *site);

#endif /* OVPNCTL_PKI_SERVER_DIR_H */
