// SPDX-License-Identifier: MIT
/* The requests ">PK_SIGN:", ">RSA_SIGN:" and ">NEED-CERTIFICATE:", and the ids of tokens. */
#include <limits.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/key_file.h"
#include "common/text.h"
#include "manage/mgmt.h"
#include "runtime/token.h"
#include "util/log.h"

#define MAX_ANSWER	(64 << 10)
#define ID_COUNT	(-1)	/* in id_queries, for "pkcs11-id-count" */

/* The versions that a management client must announce to get these. */
#define VERSION_PK_SIGN		2
#define VERSION_ALGORITHM	3

#define PEM_BEGIN	"-----BEGIN CERTIFICATE-----\n"
#define PEM_END		"-----END CERTIFICATE-----\n"

static char *encode(const uint8_t *data, size_t len)
{
	char *text = malloc(len / 3 * 4 + 5);

	if (text)
		EVP_EncodeBlock((uint8_t *)text, data, (int)len);
	return text;
}

void mgmt_send_key_request(struct mgmt_client *client)
{
	const struct mgmt_keys *keys = &client->mgmt->keys;

	if (keys->got_certificate)
		stream_line(client->stream, ">NEED-CERTIFICATE:%s",
			    client->mgmt->daemon->config->management_external_cert);
	else if (keys->request && client->version >= VERSION_ALGORITHM)
		stream_line(client->stream, ">PK_SIGN:%s,%s", keys->data, keys->algorithm);
	else if (keys->request)
		stream_line(client->stream, ">%s_SIGN:%s",
			    client->version >= VERSION_PK_SIGN ? "PK" : "RSA", keys->data);
}

static void broadcast_key_request(struct mgmt *mgmt)
{
	struct mgmt_client *client;

	DL_FOREACH(mgmt->clients, client)
		mgmt_send_key_request(client);
}

/* Signatures */

static const char *algorithm_name(const struct proto_sign_request *request)
{
	static const char *const names[] = {
		[PROTO_SIGN_PKCS1] = "RSA_PKCS1_PADDING",
		[PROTO_SIGN_PSS] = "RSA_PKCS1_PSS_PADDING",
		[PROTO_SIGN_ECDSA] = "ECDSA",
		[PROTO_SIGN_EDDSA] = NULL,
	};

	return names[request->scheme] ?: EVP_PKEY_get0_type_name(request->public_key);
}

/* Puts @request in a form that the client has declared it can take. Returns why not, or NULL. */
static const char *prepare(struct mgmt_keys *keys, const struct proto_sign_request *request,
			   unsigned int abilities)
{
	bool pss = request->scheme == PROTO_SIGN_PSS, eddsa = request->scheme == PROTO_SIGN_EDDSA;
	bool raw = pss ? !(abilities & EXTERNAL_KEY_PSS) :
		   request->scheme == PROTO_SIGN_PKCS1 && !(abilities & EXTERNAL_KEY_PKCS1);
	bool whole = !raw && (eddsa || abilities & EXTERNAL_KEY_DIGEST);
	bool names_digest = !raw && !eddsa && (pss || whole);
	struct sign_block input;

	if (raw && !(abilities & EXTERNAL_KEY_NOPADDING))
		return pss ? "the peer wants RSA-PSS; add 'pss' to management-external-key" :
			     "the peer wants PKCS #1; add 'pkcs1' to management-external-key";
	if (!whole && !(raw ? signature_padded_input : signature_digest_input)(request, &input))
		return "the data cannot be encoded for this key";

	snprintf(keys->algorithm, sizeof(keys->algorithm), "%s%s%s%s%s",
		 raw ? "RSA_NO_PADDING" : algorithm_name(request), names_digest ? ",hashalg=" : "",
		 names_digest ? OBJ_nid2sn(request->digest) : "",
		 pss && !raw ? ",saltlen=digest" : "", whole ? ",data=message" : "");
	keys->data = whole ? encode(request->message, request->len) : encode(input.data, input.len);
	return keys->data ? NULL : "out of memory";
}

static void finish_signing(struct mgmt_keys *keys, const struct sign_block *signature,
			   const char *why)
{
	free(keys->data);
	keys->data = NULL;
	keys->request = NULL;
	signer_finish(&keys->signer, signature, why);
}

static void begin_signing(struct signer *signer, const struct proto_sign_request *request)
{
	struct mgmt *mgmt = container_of(signer, struct mgmt, keys.signer);
	const char *problem = prepare(&mgmt->keys, request,
				      mgmt->daemon->config->management_external_key);

	if (problem) {
		finish_signing(&mgmt->keys, NULL, problem);
		return;
	}
	log_detail("waiting for a signature from the management client");
	mgmt->keys.request = request;
	broadcast_key_request(mgmt);
}

static void withdraw_signing(struct signer *signer)
{
	struct mgmt_keys *keys = container_of(signer, struct mgmt_keys, signer);

	keys->withdrawn++;
	finish_signing(keys, NULL, "it was withdrawn");
}

struct signer *mgmt_signer(struct mgmt *mgmt)
{
	mgmt->keys.signer.begin = begin_signing;
	mgmt->keys.signer.withdraw = withdraw_signing;
	return &mgmt->keys.signer;
}

static void take_signature(struct mgmt_client *client, const char *text)
{
	const char *name = client->version >= VERSION_PK_SIGN ? "pk-sign" : "rsa-sign";
	struct mgmt_keys *keys = &client->mgmt->keys;
	struct sign_block signature;
	ssize_t len = base64_decode(signature.data, sizeof(signature.data), text, strlen(text));

	signature.len = MAX(len, 0);
	if (!keys->request || len <= 0)
		reply_error(client, "%s command failed", name);
	else
		reply_success(client, "%s command succeeded", name);
	if (!keys->request)
		return;

	/* An answer names no request, so one that does not fit may be late for an earlier one. */
	if (keys->withdrawn && len > 0 && !signature_is_valid(keys->request, &signature)) {
		keys->withdrawn--;
		return;
	}
	keys->withdrawn = 0;
	finish_signing(keys, len > 0 ? &signature : NULL,
		       "the management client gave no signature");
}

/* The certificate */

void mgmt_request_certificate(struct mgmt *mgmt, certificate_fn fn, void *arg)
{
	mgmt->keys.got_certificate = fn;
	mgmt->keys.certificate_arg = arg;
	broadcast_key_request(mgmt);
}

/* OpenVPN wants PEM, though its manual shows bare base64. Both are taken. */
static void take_certificate(struct mgmt_client *client, const char *text)
{
	struct mgmt_keys *keys = &client->mgmt->keys;
	certificate_fn fn = keys->got_certificate;
	bool bare = !strstr(text, "-----BEGIN");
	char *pem;

	if (!fn || asprintf(&pem, "%s%s%s", bare ? PEM_BEGIN : "", text, bare ? PEM_END : "") < 0) {
		reply_error(client, "certificate command failed");
		return;
	}
	reply_success(client, "certificate command succeeded");
	keys->got_certificate = NULL;
	fn(keys->certificate_arg, pem);
	free(pem);
}

/* Commands with lines up to END */

void mgmt_key_input_add_line(struct mgmt_client *client, const char *line)
{
	struct mgmt_key_input *input = &client->key_input, ended = *input;
	size_t size = input->len + strlen(line) + sizeof("\n");
	char *longer;

	if (!strcmp(line, "END")) {
		*input = (struct mgmt_key_input){};
		ended.finish(client, ended.too_long || !ended.text ? "" : ended.text);
		free(ended.text);
		return;
	}
	longer = size <= MAX_ANSWER ? realloc(input->text, size) : NULL;
	input->too_long |= !longer;
	if (longer) {
		input->text = longer;
		input->len += sprintf(longer + input->len, "%s\n", line);
	}
}

void command_key_input(struct mgmt_client *client, char *const *args)
{
	bool certificate = !strcmp(args[0], "certificate");
	struct mgmt_keys *keys = &client->mgmt->keys;

	if (certificate ? !!keys->got_certificate : !!keys->request)
		client->key_input.finish = certificate ? take_certificate : take_signature;
	else
		reply_error(client, "The %s command is not currently available", args[0]);
	if (!certificate && !keys->request && keys->withdrawn)
		keys->withdrawn--;
}

/* The ids of the tokens' certificates */

static void send_id(struct mgmt *mgmt, int index, const struct pkcs11_entry *entry)
{
	struct mgmt_client *client;
	uint8_t *der = NULL;
	char *blob;
	int len;

	for (int i = 0; entry && i < index; i++)
		entry = entry->next;
	len = entry ? i2d_X509(entry->cert, &der) : -1;
	blob = len > 0 ? encode(der, len) : NULL;
	DL_FOREACH(mgmt->clients, client) {
		if (blob)
			stream_line(client->stream, ">PKCS11ID-ENTRY:'%d', ID:'%s', BLOB:'%s'",
				    index, entry->id, blob);
		else
			stream_line(client->stream, ">PKCS11ID-ENTRY:'%d'", index);
	}
	free(blob);
	OPENSSL_free(der);
}

static void answer_id_queries(struct mgmt *mgmt, const struct pkcs11_entry *entries)
{
	const struct pkcs11_entry *entry;
	int count;

	DL_COUNT(entries, entry, count);
	for (size_t i = 0; i < mgmt->keys.id_query_count; i++) {
		if (mgmt->keys.id_queries[i] == ID_COUNT)
			mgmt_notify(mgmt, "PKCS11ID-COUNT", "%d", count);
		else
			send_id(mgmt, mgmt->keys.id_queries[i], entries);
	}
	mgmt->keys.id_query_count = 0;
}

static void on_listed(void *mgmt, const struct pkcs11_call *call)
{
	if (call->result != PKCS11_DONE)
		log_warn("%s", call->cause.text);
	answer_id_queries(mgmt, call->entries);
}

void command_pkcs11_id(struct mgmt_client *client, char *const *args)
{
	struct mgmt *mgmt = client->mgmt;
	struct mgmt_keys *keys = &mgmt->keys;
	int query = ID_COUNT;
	uint64_t index;

	if (keys->id_query_count == MAX_ID_QUERIES) {
		reply_error(client, "the tokens have not answered yet");
		return;
	}
	if (!strcmp(args[0], "pkcs11-id-get"))
		query = text_to_u64(args[1], &index) ? MIN(index, INT_MAX) : 0;
	keys->id_queries[keys->id_query_count++] = query;
	if (!mgmt->daemon->token)
		answer_id_queries(mgmt, NULL);
	else if (keys->id_query_count == 1)
		token_list(mgmt->daemon->token, false, on_listed, mgmt);
}
