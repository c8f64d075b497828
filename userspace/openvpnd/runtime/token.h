/* SPDX-License-Identifier: MIT */
/* Runs PKCS#11 calls in worker threads, and asks the user for the PINs and tokens they lack. */
#ifndef OPENVPND_RUNTIME_TOKEN_H
#define OPENVPND_RUNTIME_TOKEN_H

#include "connection/signer.h"
#include "credentials/pkcs11.h"

struct daemon;
struct token;

/* call->result is PKCS11_DONE or PKCS11_FAILED. @call is valid until this returns. */
typedef void (*token_fn)(void *arg, const struct pkcs11_call *call);

/* Returns NULL without memory. The daemon's present config must outlive the token. */
struct token *token_new(struct daemon *daemon);
/* Accepts NULL. No worker-thread job may be pending. */
void token_free(struct token *token);

/*
 * Lists the certificates of all tokens. Unless @may_ask, those that need a PIN are left
 * out. @fn may run before this returns.
 */
void token_list(struct token *token, bool may_ask, token_fn fn, void *arg);
/* Reads the certificate @id, whose key then signs. @fn may run before this returns. */
void token_select(struct token *token, const char *id, token_fn fn, void *arg);
/* For exit: cancels every call, so that no question is asked and no token_fn runs any more. */
void token_stop(struct token *token);

struct signer *token_signer(struct token *token);

#endif
