// SPDX-License-Identifier: MIT
/* Implements "pkcs11-id", "pkcs11-id-management" and "management-external-cert". */
#include "main/external_cert.h"

#include <openssl/pem.h>
#include <string.h>

#include "runtime/service.h"
#include "runtime/token.h"
#include "util/log.h"

static void fail(struct external_cert *cert, const char *cause)
{
	config_report_cause(cert->daemon->config, log_report, cause);
	cert->done(cert->arg);
}

static void on_pem(void *arg, const char *pem)
{
	struct external_cert *cert = arg;

	cert->pem = pem ? strdup(pem) : NULL;
	if (cert->pem)
		cert->done(cert->arg);
	else
		fail(cert, "out of memory");
}

static void on_selected(void *arg, const struct pkcs11_call *call)
{
	char *pem = NULL;
	BIO *bio;

	if (call->result != PKCS11_DONE) {
		fail(arg, call->cause.text);
		return;
	}
	bio = BIO_new(BIO_s_mem());
	if (bio && PEM_write_bio_X509(bio, call->entries->cert) && BIO_write(bio, "", 1) == 1)
		BIO_get_mem_data(bio, &pem);
	on_pem(arg, pem);
	BIO_free(bio);
}

static void on_id_chosen(void *arg, const char *const *parts)
{
	struct external_cert *cert = arg;

	if (parts && parts[ANSWER_PASSWORD])
		token_select(cert->daemon->token, parts[ANSWER_PASSWORD], on_selected, cert);
	else
		fail(cert, "pkcs11-id-management: no id was given");
}

static void on_listed(void *arg, const struct pkcs11_call *call)
{
	struct external_cert *cert = arg;

	if (call->result != PKCS11_DONE) {
		fail(cert, call->cause.text);
		return;
	}
	auth_query_start(cert->daemon, &(struct auth_query){
		.kind = QUERY_STRING,
		.realm = "pkcs11-id-request",
		.message = "Please specify PKCS#11 id to use",
		.wants_password = true,
		.answered = on_id_chosen,
		.arg = cert,
	});
}

void external_cert_fetch(struct external_cert *cert)
{
	struct daemon *daemon = cert->daemon;
	const struct config *config = daemon->config;

	if (config->pkcs11.id) {
		token_select(daemon->token, config->pkcs11.id, on_selected, cert);
	} else if (config->pkcs11.id_management) {
		/* Log in to tokens now: no PIN can be asked for while the id is. */
		token_list(daemon->token, true, on_listed, cert);
	} else {
		/* A management client may wait for our start-up to end before it connects. */
		service_ready();
		daemon->mgmt_ops->query_certificate(daemon->mgmt_ops, on_pem, cert);
	}
}
