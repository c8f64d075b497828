/* SPDX-License-Identifier: MIT */
/*
 * Checks the certificates of a server's clients again, after a change to the CRLs or a
 * reload. One batch of clients is in the thread pool at a time, so a newcomer's check and
 * the reading of its file never wait behind those of all the others.
 */
#ifndef OPENVPND_SERVER_RECHECK_H
#define OPENVPND_SERVER_RECHECK_H

#include "credentials/crl.h"
#include "server/client_list.h"

/* Each cause has its own pass, so that a revocation does not wait for a reload's slower one. */
enum recheck_cause {
	RECHECK_CRL,
	RECHECK_RELOAD,
	RECHECK_CAUSES
};

/* One pass over the admitted clients. It starts as all zeroes. */
struct recheck {
	struct server *server;
	enum recheck_cause cause;
	struct client_cursor cursor;
	struct crl_scan *scan;		/* NULL between passes */
	uint64_t ids[CRL_SCAN_MAX];	/* of the clients in @scan */
	bool due;			/* another pass must follow */
};

void recheck_start(struct server *server, enum recheck_cause cause);
void recheck_stop(struct server *server);

#endif
