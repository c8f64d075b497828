/* SPDX-License-Identifier: MIT */
/* Our certificate, whom we trust, and TLS connections over memory. */
#ifndef OPENVPND_PROTO_TLS_H
#define OPENVPND_PROTO_TLS_H

#include "proto/external_key.h"
#include "proto/identity.h"

#define PROTO_FINGERPRINT_LEN	32

enum proto_remote_cert {
	PROTO_REMOTE_CERT_ANY,
	PROTO_REMOTE_CERT_CLIENT,
	PROTO_REMOTE_CERT_SERVER,
};

/* What a peer's certificate must be, beyond valid. All zeroes is anything. */
struct proto_peer_rules {
	enum proto_remote_cert remote_cert, ns_cert_type;
	const char *extended_usage;	/* a name, or an OID */
	bool needs_usage;
	unsigned int usages[16];	/* every bit of one of these; ends with 0 */
	const char *subject, *name, *name_prefix;
	const char *name_fields;	/* x509-username-field, with spaces between */
	/* peer-fingerprint. Without a CA, no chain is verified. */
	const uint8_t (*fingerprints)[PROTO_FINGERPRINT_LEN];
	size_t fingerprint_count;
};

/* proto_tls_new() keeps none of these pointers. Any string may be NULL. */
struct proto_tls_config {
	bool server;

	/* PEM text */
	const char *ca;		/* one or more certificates */
	const char *cert;	/* ours, then any intermediates */
	const char *extra_certs;
	const char *key;
	const char *dh;

	const char *capath;
	const void *pkcs12;
	size_t pkcs12_len;
	const char *password;	/* of @key or @pkcs12 */
	/* There is no @key: sessions ask their owner to sign for @cert. */
	bool external_key;
	bool pkcs1_only;	/* if that key is of RSA, it cannot do PSS */

	struct proto_peer_rules peer;
	bool cert_optional;	/* a client may show none */
	bool cert_unwanted;	/* a client is not asked for one */

	int min_version;	/* TLS1_3_VERSION...; 0 is 1.2 */
	int max_version;	/* 0 is the newest */
	const char *ciphers, *suites, *groups;
	bool has_security_level;	/* else it is 1, as "legacy" is */
	int security_level;

	/* If not NULL, receives a warning about a cipher, suite or group that OpenSSL lacks. */
	struct errmsg *warning;
};

struct proto_tls;

/* On failure the cause begins with the option at fault: "ca: ...". */
struct proto_tls *proto_tls_new(const struct proto_tls_config *config,
				struct errmsg *cause);
/* Reference counting, for the event loop's thread only. proto_tls_put() accepts NULL. */
struct proto_tls *proto_tls_hold(const struct proto_tls *tls);
void proto_tls_put(struct proto_tls *tls);

/* Whether @config's key is encrypted, whatever password it has. */
bool proto_tls_key_is_encrypted(const struct proto_tls_config *config);

/* Code outside proto/ may read the dates, and no other member. */
struct proto_tls {
	unsigned int references;
	SSL_CTX *ctx;
	struct external_key *external_key;	/* or NULL */
	bool server;
	bool has_ca, cert_required;
	/* Of our chain, and of the first CA to expire; 0 where there is none. */
	time_t cert_begins, cert_expires, ca_expires;
	struct proto_peer_rules peer;	/* owns its strings and fingerprints */
};

/* A TLS connection over memory BIOs. Its handshake runs in steps: see tls_step.h. */
SSL *proto_tls_open(const struct proto_tls *tls);

#endif
