/* SPDX-License-Identifier: MIT */
/*
 * "ovpnctl client revoke" also leaves revoked/SERIAL.crt beside the CRL. That
 * file is still there after a backup has put an older CRL in place.
 *
 * Both calls may block, and are for any thread.
 */
#ifndef OPENVPND_CREDENTIALS_REVOKED_DIR_H
#define OPENVPND_CREDENTIALS_REVOKED_DIR_H

#include <openssl/x509.h>
#include <stdbool.h>

/*
 * Opens the directory, so that it can be searched after 'user' and 'chroot' take
 * effect. Only the first call counts, as a reload has no privileges. @found_at is where
 * @crl_path leads now.
 */
void revoked_dir_open(const char *crl_path, const char *found_at, bool will_chroot);

/* Returns 1, 0, or -errno if the directory is ovpnctl's and cannot be searched. */
int revoked_dir_has(const char *crl_path, const X509 *cert);

#endif
