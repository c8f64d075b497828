/* SPDX-License-Identifier: MIT */
/*
 * Certificates and keys on PKCS#11 tokens. A token may take any time to answer, so the
 * daemon calls pkcs11_run() only in worker threads. No call waits for the user: one that
 * lacks a PIN or a token returns, and is repeated once the user has been asked.
 */
#ifndef OPENVPND_CREDENTIALS_PKCS11_H
#define OPENVPND_CREDENTIALS_PKCS11_H

#include "config/config.h"
#include "credentials/signature.h"

#define PKCS11_MAX_PIN	256

enum pkcs11_operation {
	PKCS11_LIST,		/* the certificates of all tokens */
	PKCS11_SELECT,		/* read the certificate @id, and sign with its key from now on */
	PKCS11_SIGN,
};

enum pkcs11_result {
	PKCS11_DONE,
	PKCS11_FAILED,
	PKCS11_NEEDS_TOKEN,
	PKCS11_NEEDS_PIN,
	PKCS11_WRONG_PIN,
};

struct pkcs11_entry {
	struct pkcs11_entry *prev, *next;
	char *id;		/* serialised, as for "pkcs11-id" */
	X509 *cert;
};

struct pkcs11_call {
	enum pkcs11_operation operation;
	bool public_only;		/* PKCS11_LIST: leave out what needs a PIN */
	char *id;			/* PKCS11_SELECT; the call owns it */
	enum proto_sign_scheme scheme;	/* PKCS11_SIGN */
	int digest;
	struct sign_block input;	/* from signature_digest_input() */
	/* For the token @label; or for any, if that is empty. pkcs11_run() wipes it. */
	char pin[PKCS11_MAX_PIN];

	enum pkcs11_result result;
	char label[64];			/* of the token that is missing, or needs a PIN */
	struct errmsg cause;		/* of PKCS11_FAILED */
	struct pkcs11_entry *entries;	/* PKCS11_LIST, and one for PKCS11_SELECT */
	struct sign_block signature;
};

struct pkcs11;

/* There may be one in a process. It loads no provider yet. @options must outlive it. */
struct pkcs11 *pkcs11_new(const struct pkcs11_options *options);
/* Accepts NULL. No call may be running. */
void pkcs11_free(struct pkcs11 *pkcs11);

/* Blocks. Calls from several threads run one after another. */
void pkcs11_run(struct pkcs11 *pkcs11, struct pkcs11_call *call);
/* Frees what @call owns. */
void pkcs11_call_clear(struct pkcs11_call *call);

/* For --check: finds a malformed id or a provider that does not load. It opens no token. */
bool pkcs11_check(const struct config *config, config_report_fn report);
/* Implements --show-pkcs11-ids. */
bool pkcs11_show_ids(const struct config *config, config_report_fn report);

#endif
