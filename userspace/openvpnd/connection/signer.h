/* SPDX-License-Identifier: MIT */
/* Queues the handshakes that wait for an external key, which signs for one at a time. */
#ifndef OPENVPND_CONNECTION_SIGNER_H
#define OPENVPND_CONNECTION_SIGNER_H

#include "credentials/signature.h"

struct sign_job;

/* The holder of the key sets the callbacks, and zeroes the rest. */
struct signer {
	/* signer_finish() must follow, now or later. @request is valid until then. */
	void (*begin)(struct signer *signer, const struct proto_sign_request *request);
	/* The signature is no longer wanted. signer_finish() must still follow. */
	void (*withdraw)(struct signer *signer);

	struct sign_job *current, *waiting;
	bool advancing;
};

/* @signature has been verified. It is NULL if there is none, and @why says why. */
typedef void (*signed_fn)(void *arg, const struct sign_block *signature, const char *why);

/*
 * Copies @request. *@handle is set until @fn runs, which may be before this returns.
 * A job that is still in *@handle is cancelled first. @urgent jobs go before the others.
 */
void signer_start(struct signer *signer, struct sign_job **handle,
		  const struct proto_sign_request *request, bool urgent, signed_fn fn, void *arg);
/* The job's function will not run. Does nothing if *@handle is NULL. */
void signer_cancel(struct sign_job **handle);

/* Ends the current job, with a @signature or else for the reason @why. */
void signer_finish(struct signer *signer, const struct sign_block *signature, const char *why);

#endif
