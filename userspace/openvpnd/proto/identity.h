/* SPDX-License-Identifier: MIT */
/* What a certificate says of its holder. */
#ifndef OPENVPND_PROTO_IDENTITY_H
#define OPENVPND_PROTO_IDENTITY_H

#include <openssl/x509.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/cause.h"

/* A verified peer. The strings are UTF-8 without control characters. */
struct proto_identity {
	char common_name[256];	/* or what x509-username-field names */
	char subject[512];	/* cut to fit */
	uint8_t fingerprint[32];	/* SHA-256 of the certificate */
};

/* @fields is x509-username-field, or NULL. */
int proto_identify(const X509 *cert, const char *fields,
		   struct proto_identity *identity, struct proto_cause *cause);
int proto_check_name_fields(const char *fields, struct proto_cause *cause);

/* As OpenVPN prints them; for OPENSSL_free(). NULL means no memory. */
char *proto_cert_subject(const X509 *cert);
char *proto_cert_serial(const X509 *cert, bool hex);
char *proto_hex_text(const uint8_t *bytes, size_t len);

/* "certificate 'SUBJECT' refused: @why". Returns -1. */
int proto_cert_refuse(struct proto_cause *cause, const X509 *leaf,
		      const X509 *culprit, const char *why);

#endif
