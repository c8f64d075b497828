/* SPDX-License-Identifier: MIT */
/* Copies what easy-rsa 3 has issued and revoked into a server's directory. */
#ifndef OVPNCTL_PKI_EASY_RSA_H
#define OVPNCTL_PKI_EASY_RSA_H

#include "pki/server_dir.h"

struct easy_rsa {
	struct server_dir pki;	/* only its path is set */
	X509 *server;		/* the server's certificate, which is no client's */
	unsigned int clients, revoked;	/* how many certificates were copied */
};

/* @path is the folder pki, or the one above it. */
int easy_rsa_locate(struct ctl *ctl, const char *path, struct easy_rsa *from);
/* Adds the revocations in index.txt to @dir->crl. They count even if gen-crl was never run. */
int easy_rsa_copy_revocations(struct ctl *ctl, struct easy_rsa *from, struct server_dir *dir);
/* Writes the records. Revokes, in @dir->crl, what only easy-rsa's revoked/ knows of. */
int easy_rsa_copy_certs(struct ctl *ctl, struct easy_rsa *from, struct server_dir *dir);

#endif /* OVPNCTL_PKI_EASY_RSA_H */
