/* SPDX-License-Identifier: MIT */
/*
 * One call of SSL_do_handshake(), where a handshake spends nearly all of its CPU time.
 *
 * A step owns the SSL object, and a reference to everything that the call reads. Its key
 * state has no pointer to that object meanwhile, and the step has none to the session. So
 * any thread may run a step, and the session may go on or be freed in the meantime.
 */
#ifndef OPENVPND_PROTO_TLS_STEP_H
#define OPENVPND_PROTO_TLS_STEP_H

#include "proto/tls_verify.h"

/* The members are for proto/ alone. */
struct proto_tls_step {
	SSL *ssl;
	struct proto_tls *tls;		/* holds a reference, for the verify callback */
	struct tls_peer_check check;	/* holds a reference to check.known */
	bool wrote;			/* it has added to the output for the peer */
	int error;			/* as from SSL_get_error() */
	struct errmsg cause;		/* of @error */
};

/* Runs the step. Call it once, on any thread. */
void proto_tls_step_run(struct proto_tls_step *step);
/* For the session's thread only. Accepts NULL. */
void proto_tls_step_free(struct proto_tls_step *step);

/* Internal to proto/ */

/* Takes *@ssl and sets it to NULL, unless there is no memory. @known may be NULL. */
struct proto_tls_step *tls_step_new(SSL **ssl, const struct proto_tls *tls, X509 *known);
/* Whether the private key of @tls can be used by several threads at once. */
bool tls_steps_may_use_threads(const struct proto_tls *tls);
/* Describes @error, from SSL_get_error(), and clears this thread's OpenSSL errors. */
void tls_describe_error(int error, struct errmsg *cause);

#endif
