/* SPDX-License-Identifier: MIT */
/* The state of the management commands about keys that are not in a file. */
#ifndef OPENVPND_MANAGE_KEYS_H
#define OPENVPND_MANAGE_KEYS_H

#include "connection/signer.h"
#include "runtime/mgmt_ops.h"

#define MAX_ID_QUERIES 64

struct mgmt_keys {
	/* management-external-key */
	struct signer signer;
	const struct proto_sign_request *request;	/* the pending one, or NULL */
	char *data;			/* what it asks to be signed, in base64 */
	char algorithm[96];
	unsigned int withdrawn;		/* requests whose answers may still come */

	/* management-external-cert */
	certificate_fn got_certificate;	/* set while the request is pending */
	void *certificate_arg;

	/* Each "pkcs11-id-get" and "pkcs11-id-count" that waits for the tokens */
	int id_queries[MAX_ID_QUERIES];
	size_t id_query_count;
};

struct mgmt_client;

/* The lines that follow "pk-sig", "rsa-sig" or "certificate", up to END. */
struct mgmt_key_input {
	void (*finish)(struct mgmt_client *client, const char *text);	/* set while reading */
	char *text;
	size_t len;
	bool too_long;
};

#endif
