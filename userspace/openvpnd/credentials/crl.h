/* SPDX-License-Identifier: MIT */
/*
 * crl-verify, and the CRLs in capath. Each check first looks whether the files have
 * changed, in a thread, so a revocation holds from the next handshake on.
 */
#ifndef OPENVPND_CREDENTIALS_CRL_H
#define OPENVPND_CREDENTIALS_CRL_H

#include "credentials/crl_lists.h"
#include "credentials/credentials.h"
#include "util/event.h"

struct crl_watch;

/*
 * Calls @changed within a second or two of each change to the file or the
 * directories of the daemon's current credentials, and logs what is wrong with
 * them then. NULL means no memory.
 */
struct crl_watch *crl_watch_new(uv_loop_t *loop, const struct credentials *credentials, event_fn changed, void *arg);
/* Accepts NULL. */
void crl_watch_free(struct crl_watch *watch);

/* The rest serves the other files of this directory. */

/* Reads it once, and may block. @tls may be NULL. */
struct crl *crl_open(const struct config *config, const struct proto_tls *tls,
		     struct errmsg *cause);
/* These three accept NULL. */
struct crl *crl_hold(struct crl *crl);
void crl_put(struct crl *crl);
/* As crl_lists_expiry(), for what was last read. It does not block. */
time_t crl_expiry(const struct crl *crl);

enum crl_verdict {
	CRL_PASSED,
	CRL_WARNING,	/* passed, but the cause has a warning */
	CRL_REFUSED,
};

/*
 * These two block, and are for any thread. The first reads what has changed,
 * and leaves @warning empty if all of it can be used. The second accepts a NULL
 * @crl, and takes @connected as proto_tls_verify() does.
 */
struct crl_stamp crl_refresh(struct crl *crl, const struct proto_tls *tls,
			     struct errmsg *warning);
enum crl_verdict crl_verify(struct crl *crl, const struct proto_tls *tls,
			    STACK_OF(X509) *chain, bool connected,
			    struct errmsg *cause);

typedef void (*crl_check_fn)(void *arg, enum crl_verdict verdict, const char *why);

struct crl_check;

/*
 * crl_verify() by the daemon's credentials, off the loop. The check is gone once
 * @fn runs, which is never before this returns. NULL means no memory.
 */
struct crl_check *crl_check_start(uv_loop_t *loop, const struct credentials *credentials, STACK_OF(X509) *chain,
				  bool connected, crl_check_fn fn, void *arg);
/* Accepts NULL. */
void crl_check_cancel(struct crl_check *check);

#endif
