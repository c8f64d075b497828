/* SPDX-License-Identifier: MIT */
/* Our certificate, whom we trust, and TLS connections over memory. */
#ifndef OPENVPND_PROTO_TLS_H
#define OPENVPND_PROTO_TLS_H

#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/cause.h"

enum proto_remote_cert {
	PROTO_REMOTE_CERT_ANY,
	PROTO_REMOTE_CERT_CLIENT,	/* remote-cert-tls client */
	PROTO_REMOTE_CERT_SERVER,	/* remote-cert-tls server */
};

/* The strings are PEM text, and are not kept. */
struct proto_tls_config {
	bool server;
	const char *ca;		/* one or more certificates */
	const char *cert;	/* ours, then any intermediates */
	const char *key;
	const char *dh;		/* NULL for "dh none" */
	enum proto_remote_cert remote_cert;
	int min_version;	/* TLS1_2_VERSION or TLS1_3_VERSION; 0 is 1.2 */
	int max_version;	/* likewise; 0 is the newest */
};

/* A verified peer. The strings are UTF-8 without control characters. */
struct proto_identity {
	char common_name[256];
	char subject[512];
	uint8_t fingerprint[32];	/* SHA-256 of the certificate */
};

struct proto_tls;

/* On failure the cause begins with the option at fault: "ca: ...". */
struct proto_tls *proto_tls_new(const struct proto_tls_config *config,
				struct proto_cause *cause);
void proto_tls_free(struct proto_tls *tls);

/* The rest serves the other files of this directory. */
bool proto_tls_is_server(const struct proto_tls *tls);

/* A refused certificate is explained in @refusal, which must outlive it. */
SSL *proto_tls_open(const struct proto_tls *tls, struct proto_cause *refusal);
int proto_tls_identify(const SSL *ssl, struct proto_identity *identity,
		       struct proto_cause *cause);

#endif
