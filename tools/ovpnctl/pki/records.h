/* SPDX-License-Identifier: MIT */
/*
 * The records: copies of the certificates that a server's CA has issued. Unpacking
 * a backup over the directory brings back older files but removes no newer ones,
 * so issued/, renewed/ and revoked/, whose file names have serial numbers, override clients/.
 */
#ifndef OVPNCTL_PKI_RECORDS_H
#define OVPNCTL_PKI_RECORDS_H

#include "pki/server_dir.h"

typedef int (*record_fn)(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			 void *arg);

/* Calls @fn for each certificate in @subdir, until one fails. */
int records_each(struct ctl *ctl, struct server_dir *dir, const char *subdir, record_fn fn,
		 void *arg);
/* Calls @fn for every file that clients/, issued/ and renewed/ have for @name. */
int records_each_of(struct ctl *ctl, struct server_dir *dir, const char *name, record_fn fn,
		    void *arg);

/* Calls @fn for every file in those three. */
int records_each_unrevoked(struct ctl *ctl, struct server_dir *dir, record_fn fn, void *arg);

/* Puts @cert in issued/, so that it can be revoked. */
int records_add(struct ctl *ctl, const struct server_dir *dir, const X509 *cert);
/* Undoes records_add(), when the profile could not be written. */
void records_undo_add(const struct server_dir *dir, const X509 *cert);
/* Puts @cert in clients/. */
int records_set_current(struct ctl *ctl, const struct server_dir *dir, const X509 *cert);
/* Whether clients/ has a certificate with the name of @cert. */
bool records_has_current(const struct server_dir *dir, const X509 *cert);
/* Puts @cert in renewed/, unless it is there. */
int records_set_renewed(struct ctl *ctl, const struct server_dir *dir, const X509 *cert);
bool records_is_renewed(const struct server_dir *dir, const X509 *cert);
/* Puts @cert in revoked/, unless it is there. */
int records_set_revoked(struct ctl *ctl, const struct server_dir *dir, const X509 *cert);

/* When @cert was revoked, by a CRL or by revoked/, or 0. */
time_t records_revoked_at(const struct server_dir *dir, X509 *cert);
/* When the file at @path was put where it is. */
time_t records_file_time(const char *path);

/* Adds the certificates in revoked/ to our CA's CRL, in memory. */
int records_complete_crl(struct ctl *ctl, struct server_dir *dir);
/* A record_fn. Moves the file to revoked/ if its certificate is revoked. */
int records_move_if_revoked(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			    void *arg);
/*
 * Saves the CRL, and moves the revoked certificates of @name. If the command is killed
 * between the two, running it again moves the files.
 */
int records_save_revocations(struct ctl *ctl, struct server_dir *dir, const char *name);

#endif /* OVPNCTL_PKI_RECORDS_H */
