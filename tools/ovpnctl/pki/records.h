/* SPDX-License-Identifier: MIT */
/*
 * The records: copies of the certificates that a server's CA has issued. Unpacking
 * a backup over the directory brings back older files but removes no newer ones,
 * so issued/ and revoked/, whose file names have serial numbers, override clients/.
 */
#ifndef OVPNCTL_PKI_RECORDS_H
#define OVPNCTL_PKI_RECORDS_H

#include "pki/server_dir.h"

typedef int (*record_fn)(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			 void *arg);

/* Calls @fn for each certificate in @subdir, until one fails. */
int records_each(struct ctl *ctl, struct server_dir *dir, const char *subdir, record_fn fn,
		 void *arg);
/* Calls @fn for every file that clients/ and issued/ have for @name. */
int records_each_of(struct ctl *ctl, struct server_dir *dir, const char *name, record_fn fn,
		    void *arg);

int records_add(struct ctl *ctl, const struct server_dir *dir, const char *name, const X509 *cert);
/* Undoes records_add(), when the profile could not be written. */
void records_undo_add(const struct server_dir *dir, const char *name, const X509 *cert);

/* When @cert was revoked, by a CRL or by revoked/, or 0. */
time_t records_revoked_at(const struct server_dir *dir, X509 *cert);
/* When the file at @path was put where it is. */
time_t records_file_time(const char *path);

/* Adds the certificates in revoked/ to our CA's CRL, in memory. */
int records_complete_crl(struct ctl *ctl, struct server_dir *dir);
/* A record_fn. Moves the file to revoked/ if its certificate is revoked. */
int records_move_if_revoked(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			    void *arg);

#endif /* OVPNCTL_PKI_RECORDS_H */
