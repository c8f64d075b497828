/* SPDX-License-Identifier: MIT */
/*
 * The certificates that a server's authority has issued. Unpacking a backup over
 * the folder brings back older files but removes no newer ones, so the files
 * that are named after a serial number have the last word.
 */
#ifndef OVPNCTL_PKI_RECORDS_H
#define OVPNCTL_PKI_RECORDS_H

#include "pki/server_dir.h"

typedef int (*record_fn)(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert,
			 void *arg);

/* Calls @fn for each certificate in @folder, until one fails. */
int records_each(struct ctl *ctl, struct server_dir *server_dir, const char *folder, record_fn fn,
		 void *arg);
/* The same for every file that clients/ and issued/ have for @name. */
int records_each_of(struct ctl *ctl, struct server_dir *server_dir, const char *name, record_fn fn,
		    void *arg);

int records_add(struct ctl *ctl, const struct server_dir *server_dir, const char *name, const X509 *cert);
/* Undoes that, for a profile that nobody has seen. */
void records_withdraw(const struct server_dir *server_dir, const char *name, const X509 *cert);

/* When @cert was revoked, by a list or by revoked/, or 0. */
time_t records_revoked_at(const struct server_dir *server_dir, X509 *cert);
/* When the file at @path was put where it is. */
time_t records_filed_at(const char *path);

/* Adds to our list, in memory, what revoked/ has and it lacks. */
int records_complete_crl(struct ctl *ctl, struct server_dir *server_dir);
/* A record_fn. Moves the file to revoked/ if its certificate is revoked. */
int records_retire(struct ctl *ctl, struct server_dir *server_dir, const char *path, X509 *cert, void *arg);

#endif /* OVPNCTL_PKI_RECORDS_H */
