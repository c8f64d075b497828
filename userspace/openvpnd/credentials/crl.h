/* SPDX-License-Identifier: MIT */
/*
 * crl-verify, and the CRLs in capath. Each check first looks whether the files have
 * changed, in a thread, so a revocation holds from the next handshake on.
 */
#ifndef OPENVPND_CREDENTIALS_CRL_H
#define OPENVPND_CREDENTIALS_CRL_H

#include "credentials/credentials.h"
#include "util/event.h"

enum crl_verdict {
	CRL_PASSED,
	CRL_WARNING,	/* passed, but there is a warning to log */
	CRL_REFUSED,
};

typedef void (*crl_check_fn)(void *arg, enum crl_verdict verdict, const char *why);

/* @suspect has an answer for each of the chains, in their order. */
typedef void (*crl_scan_fn)(void *arg, const bool *suspect, size_t count);

#define CRL_SCAN_MAX 64

struct crl_check;
struct crl_scan;
struct crl_watch;

/* Reads the CRLs for the first time, and may block. @tls may be NULL. */
struct crl *crl_open(const struct config *config, const struct proto_tls *tls,
		     struct errmsg *cause);
/* Accepts NULL. */
void crl_put(struct crl *crl);
/* Has the last crl_put() free the lists in a thread, as long ones take a while. Accepts NULL. */
void crl_retire(struct crl *crl, uv_loop_t *loop);

/* crl_lists_expiry() of what was last read; 0 if @crl is NULL. It does not block. */
time_t crl_expiry(const struct crl *crl);

/*
 * Verifies @chain against the CAs and CRLs of @credentials, in the thread pool.
 * @connected is as for proto_tls_verify(). @fn never runs before this returns, and
 * the check is freed after it. NULL means no memory.
 */
struct crl_check *crl_check_start(uv_loop_t *loop, const struct credentials *credentials,
				  STACK_OF(X509) *chain, bool connected, crl_check_fn fn,
				  void *arg);
/* Accepts NULL. */
void crl_check_cancel(struct crl_check *check);

/*
 * Finds out which of up to CRL_SCAN_MAX @chains of connected peers crl_check_start() might
 * refuse. It only looks up their serial numbers, unless it is to @verify them against CAs
 * and rules that may have changed. Otherwise it is like crl_check_start().
 */
struct crl_scan *crl_scan_start(uv_loop_t *loop, const struct credentials *credentials,
				STACK_OF(X509) *const *chains, size_t count, bool verify,
				crl_scan_fn fn, void *arg);
/* Accepts NULL. */
void crl_scan_cancel(struct crl_scan *scan);

/*
 * Calls @changed within a second or two of each change to crl-verify or capath, and
 * logs any problem with them. @credentials must outlive the watch; a reload may replace
 * its contents. NULL means no memory.
 */
struct crl_watch *crl_watch_new(uv_loop_t *loop, const struct credentials *credentials,
				event_fn changed, void *arg);
/* Accepts NULL. */
void crl_watch_free(struct crl_watch *watch);

#endif
