/* SPDX-License-Identifier: MIT */
/*
 * crl-verify. Each check first looks whether the file has changed, in a thread,
 * so a revocation holds from the next handshake on.
 */
#ifndef OPENVPND_CONNECTION_CRL_H
#define OPENVPND_CONNECTION_CRL_H

#include "daemon.h"

struct crl_watch;

/*
 * Calls @changed within a second or two of each change to the file or the
 * directory of the daemon's current credentials. NULL means no memory.
 */
struct crl_watch *crl_watch_new(struct daemon *daemon, event_fn changed, void *arg);
/* Accepts NULL. */
void crl_watch_free(struct crl_watch *watch);

/* The rest serves the other files of this directory. */

/* Reads it once, and may block. */
struct crl *crl_open(const struct config *config, struct proto_cause *cause);
/* These two accept NULL. */
struct crl *crl_hold(struct crl *crl);
void crl_put(struct crl *crl);

/* The same for as long as a file is unchanged. */
struct crl_stamp {
	uint64_t inode, size, modified, changed;
};

enum crl_verdict {
	CRL_PASSED,
	CRL_UNCOVERED,	/* passed, but the cause has a warning */
	CRL_REFUSED,
	CRL_UNREADABLE,	/* good in every other way */
};

/* These two block, and are for any thread. The second accepts a NULL @crl. */
struct crl_stamp crl_stamp(const struct crl *crl);
enum crl_verdict crl_judge(struct crl *crl, const struct proto_tls *tls,
			   STACK_OF(X509) *chain, struct proto_cause *cause);

typedef void (*crl_check_fn)(void *arg, enum crl_verdict verdict, const char *why);

struct crl_check;

/*
 * crl_judge() by the daemon's credentials, off the loop. The check is gone once
 * @fn runs, which is never before this returns. NULL means no memory.
 */
struct crl_check *crl_check_start(struct daemon *daemon, STACK_OF(X509) *chain,
				  crl_check_fn fn, void *arg);
/* Accepts NULL. */
void crl_check_cancel(struct crl_check *check);

#endif
