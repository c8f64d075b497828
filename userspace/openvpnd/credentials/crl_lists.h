/* SPDX-License-Identifier: MIT */
/* The CRLs of a file or of capath, as they were when they last could be used. */
#ifndef OPENVPND_CREDENTIALS_CRL_LISTS_H
#define OPENVPND_CREDENTIALS_CRL_LISTS_H

#include "proto/tls.h"

/* Identifies a version of a file: it stays equal for as long as the file is unchanged. */
struct crl_stamp {
	uint64_t inode, size, modified, changed;
};

/* All zeroes is empty. Every call may block. */
struct crl_lists {
	STACK_OF(X509_CRL) *in_force;	/* or NULL */
	unsigned int changes;		/* counts the changes to @in_force */
	struct crl_stamp stamp;		/* of what was last parsed, good or bad */
	struct errmsg problem;		/* why that failed; empty if it was good */
};

struct crl_stamp crl_stamp_of(int fd);
void crl_stamp_add(struct crl_stamp *sum, struct crl_stamp stamp);

/*
 * crl_lists_parse() and crl_lists_read_*() leave errors in @lists->problem. @tls may be
 * NULL.
 */
void crl_lists_parse(struct crl_lists *lists, const char *text, const struct proto_tls *tls);
/* crl_lists_read_*() skip files that have not changed. @fd may be -errno. */
void crl_lists_read_file(struct crl_lists *lists, int fd, const struct proto_tls *tls);
void crl_lists_read_capath(struct crl_lists *lists, const char *path,
			   const struct proto_tls *tls);

/* When the first CA is left with no list that is in date, or 0 for never. */
time_t crl_lists_expiry(const struct crl_lists *lists, const struct proto_tls *tls);
void crl_lists_free(struct crl_lists *lists);

#endif
