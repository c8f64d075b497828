/* SPDX-License-Identifier: MIT */
/* The identity in a certificate: common name, subject, serial number and fingerprint. */
#ifndef OPENVPND_PROTO_IDENTITY_H
#define OPENVPND_PROTO_IDENTITY_H

#include <openssl/x509.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "common/errmsg.h"

/* Seconds by which the clock of a CA, or of another server, may be ahead of ours. */
#define PROTO_CLOCK_SKEW	300

#define PROTO_REVOKED		"it has been revoked"

/* A verified peer. The strings are UTF-8 without control characters. */
struct proto_identity {
	char common_name[256];	/* or what x509-username-field names */
	char subject[512];	/* cut to fit */
	uint8_t fingerprint[32];	/* SHA-256 of the certificate */
};

/* @fields is x509-username-field, or NULL. */
int proto_identify(const X509 *cert, const char *fields,
		   struct proto_identity *identity, struct errmsg *cause);
int proto_check_name_fields(const char *fields, struct errmsg *cause);

/* Text in OpenVPN's formats, to be freed with OPENSSL_free(). NULL means no memory. */
char *proto_cert_subject(const X509 *cert);
char *proto_cert_serial(const X509 *cert, bool hex);
char *proto_hex_text(const uint8_t *bytes, size_t len);

/* Returns 0, which stands for no date, if @date is NULL or invalid. */
time_t proto_unix_time(const ASN1_TIME *date);

/* The earlier of two dates, ignoring one that is 0. */
static inline time_t proto_earlier(time_t a, time_t b)
{
	return !a || (b && b < a) ? b : a;
}

/*
 * Sets @cause to "certificate 'SUBJECT' refused: @why", and returns -1. @culprit is the
 * certificate of the chain that is at fault, or NULL for @leaf.
 */
int proto_cert_refuse(struct errmsg *cause, const X509 *leaf,
		      const X509 *culprit, const char *why);

#endif
