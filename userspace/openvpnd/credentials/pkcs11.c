// SPDX-License-Identifier: MIT
/* Uses PKCS#11 tokens through pkcs11-helper, whose serialised ids are in users' configs. */
#include "credentials/pkcs11.h"

#include <dlfcn.h>
#include <openssl/x509.h>
#include <pkcs11-helper-1.0/pkcs11h-certificate.h>
#include <pkcs11-helper-1.0/pkcs11h-token.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/macros.h"

#ifndef CKM_EDDSA
#define CKM_EDDSA 0x1057UL
#endif

/* It offers every module that is registered with p11-kit. */
#define DEFAULT_PROVIDER "p11-kit-proxy.so"

struct pkcs11 {
	const struct pkcs11_options *options;
	pthread_mutex_t lock;
	bool initialized;
	struct pkcs11_call *call;		/* the one that holds @lock */
	pkcs11h_certificate_t selected;
	pkcs11h_token_id_t lacks_pin;		/* the token that @call could not log in to */
};

static bool check_rv(CK_RV rv, const char *what, struct errmsg *cause)
{
	if (rv != CKR_OK)
		errmsg_set(cause, "%s: %s", what, pkcs11h_getMessage(rv));
	return rv == CKR_OK;
}

/* Only the first need is recorded, since pkcs11-helper may go on to other tokens. */
static PKCS11H_BOOL record_need(struct pkcs11_call *call, enum pkcs11_result need,
				const char *label)
{
	if (call->result == PKCS11_DONE) {
		call->result = need;
		snprintf(call->label, sizeof(call->label), "%s", label);
	}
	return FALSE;
}

static PKCS11H_BOOL on_token_prompt(void *pkcs11, void *data __always_unused,
				    pkcs11h_token_id_t token, unsigned int retry __always_unused)
{
	return record_need(((struct pkcs11 *)pkcs11)->call, PKCS11_NEEDS_TOKEN, token->label);
}

/* A PIN goes only to its own token, and never twice if wrong: a few wrong PINs lock a token. */
static PKCS11H_BOOL on_pin_prompt(void *arg, void *data __always_unused,
				  pkcs11h_token_id_t token, unsigned int retry, char *pin,
				  size_t size)
{
	struct pkcs11 *pkcs11 = arg;
	struct pkcs11_call *call = pkcs11->call;

	if (call->result != PKCS11_DONE)
		return FALSE;
	if (retry || !*call->pin || (*call->label && strcmp(call->label, token->label) != 0)) {
		pkcs11h_token_duplicateTokenId(&pkcs11->lacks_pin, token);
		return record_need(call, retry ? PKCS11_WRONG_PIN : PKCS11_NEEDS_PIN, token->label);
	}
	snprintf(pin, size, "%s", call->pin);
	return TRUE;
}

/* pkcs11-helper does not say why a library fails to load. */
static bool check_library(const char *path, struct errmsg *cause)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	bool is_provider = library && dlsym(library, "C_GetFunctionList");

	if (!is_provider)
		errmsg_set(cause, "pkcs11-providers: cannot load a provider: %s", dlerror());
	if (library)
		dlclose(library);
	return is_provider;
}

static const char *provider_path(const struct pkcs11_options *options, size_t i)
{
	if (i == PKCS11_MAX_PROVIDERS)
		return NULL;
	return options->providers[i] ?: i ? NULL : DEFAULT_PROVIDER;
}

static bool add_providers(const struct pkcs11_options *options, struct errmsg *cause)
{
	for (size_t i = 0; provider_path(options, i); i++) {
		const char *path = provider_path(options, i);

		if (!check_library(path, cause) ||
		    !check_rv(pkcs11h_addProvider(path, path, options->protected_authentication[i],
						  options->private_mode[i],
						  PKCS11H_SLOTEVENT_METHOD_AUTO, 0,
						  options->cert_private[i]), path, cause))
			return false;
	}
	return true;
}

static int pin_cache_period(const struct pkcs11_options *options)
{
	return options->has_pin_cache ? (int)options->pin_cache : PKCS11H_PIN_CACHE_INFINITE;
}

static bool initialize(struct pkcs11 *pkcs11, struct errmsg *cause)
{
	if (pkcs11->initialized)
		return true;
	if (!check_rv(pkcs11h_initialize(), "cannot start pkcs11-helper", cause))
		return false;
	pkcs11h_setLogLevel(PKCS11H_LOG_QUIET);
	pkcs11h_setTokenPromptHook(on_token_prompt, pkcs11);
	pkcs11h_setPINPromptHook(on_pin_prompt, pkcs11);
	pkcs11h_setProtectedAuthentication(TRUE);
	pkcs11h_setPINCachePeriod(pin_cache_period(pkcs11->options));
	pkcs11->initialized = add_providers(pkcs11->options, cause);
	if (!pkcs11->initialized)
		pkcs11h_terminate();
	return pkcs11->initialized;
}

/* Returns a new, empty entry at the end of the call's list. */
static struct pkcs11_entry *add_entry(struct pkcs11_call *call)
{
	struct pkcs11_entry *entry = calloc(1, sizeof(*entry));

	if (entry)
		DL_APPEND(call->entries, entry);
	return entry;
}

static CK_RV read_cert(pkcs11h_certificate_t certificate, X509 **cert)
{
	size_t len = 0;
	CK_RV rv = pkcs11h_certificate_getCertificateBlob(certificate, NULL, &len);
	uint8_t *der;

	if (rv != CKR_OK)
		return rv;
	der = malloc(len);
	rv = der ? pkcs11h_certificate_getCertificateBlob(certificate, der, &len) :
		   CKR_HOST_MEMORY;
	if (rv == CKR_OK)
		*cert = d2i_X509(NULL, &(const uint8_t *){ der }, (long)len);
	free(der);
	return rv == CKR_OK && !*cert ? CKR_DATA_INVALID : rv;
}

static CK_RV list_one(struct pkcs11_call *call, pkcs11h_certificate_id_t id)
{
	struct pkcs11_entry *entry = add_entry(call);
	size_t size = 0;
	CK_RV rv = pkcs11h_certificate_serializeCertificateId(NULL, &size, id);

	if (rv != CKR_OK)
		return rv;
	if (entry)
		entry->id = malloc(size);
	if (!entry || !entry->id)
		return CKR_HOST_MEMORY;
	entry->cert = d2i_X509(NULL, &(const uint8_t *){ id->certificate_blob },
			       (long)id->certificate_blob_size);
	return entry->cert ? pkcs11h_certificate_serializeCertificateId(entry->id, &size, id) :
			     CKR_DATA_INVALID;
}

static bool list_certificates(struct pkcs11_call *call)
{
	unsigned int prompts = call->public_only ? 0 : PKCS11H_PROMPT_MASK_ALLOW_PIN_PROMPT;
	pkcs11h_certificate_id_list_t ids = NULL;
	CK_RV rv = pkcs11h_certificate_enumCertificateIds(PKCS11H_ENUM_METHOD_CACHE_EXIST, NULL,
							  prompts, NULL, &ids);

	for (pkcs11h_certificate_id_list_t at = ids; at && rv == CKR_OK; at = at->next)
		rv = list_one(call, at->certificate_id);
	if (ids)
		pkcs11h_certificate_freeCertificateIdList(ids);
	/* A token that lacks its PIN is skipped without an error. */
	return check_rv(rv, "cannot list the tokens' certificates", &call->cause) &&
	       call->result == PKCS11_DONE;
}

static bool parse_id(const char *text, pkcs11h_certificate_id_t *id, struct errmsg *cause)
{
	if (pkcs11h_certificate_deserializeCertificateId(id, text) == CKR_OK)
		return true;
	errmsg_set(cause, "pkcs11-id: this is no serialized id; copy one from 'openvpnd --show-pkcs11-ids', and put it in single quotes");
	return false;
}

static bool select_certificate(struct pkcs11 *pkcs11, struct pkcs11_call *call)
{
	struct pkcs11_entry *entry = add_entry(call);
	pkcs11h_certificate_id_t id;
	CK_RV rv;

	if (!parse_id(call->id, &id, &call->cause))
		return false;
	if (pkcs11->selected)
		pkcs11h_certificate_freeCertificate(pkcs11->selected);
	pkcs11->selected = NULL;
	rv = pkcs11h_certificate_create(id, NULL, PKCS11H_PROMPT_MASK_ALLOW_ALL,
					pin_cache_period(pkcs11->options), &pkcs11->selected);
	pkcs11h_certificate_freeCertificateId(id);
	if (rv == CKR_OK)
		rv = entry ? read_cert(pkcs11->selected, &entry->cert) : CKR_HOST_MEMORY;
	/* If the certificate has needed the PIN, spare the user a second question for the key. */
	if (rv == CKR_OK && *call->pin)
		pkcs11h_certificate_ensureKeyAccess(pkcs11->selected);
	return check_rv(rv, "pkcs11-id: cannot read that certificate from the token",
			&call->cause);
}

static CK_RSA_PKCS_PSS_PARAMS pss_params(const struct pkcs11_call *call)
{
	if (call->digest == NID_sha512)
		return (CK_RSA_PKCS_PSS_PARAMS){ CKM_SHA512, CKG_MGF1_SHA512, call->input.len };
	if (call->digest == NID_sha384)
		return (CK_RSA_PKCS_PSS_PARAMS){ CKM_SHA384, CKG_MGF1_SHA384, call->input.len };
	return (CK_RSA_PKCS_PSS_PARAMS){ CKM_SHA256, CKG_MGF1_SHA256, call->input.len };
}

static bool sign(struct pkcs11 *pkcs11, struct pkcs11_call *call)
{
	CK_RSA_PKCS_PSS_PARAMS pss = pss_params(call);
	const CK_MECHANISM mechanisms[] = {
		[PROTO_SIGN_PKCS1] = { CKM_RSA_PKCS, NULL, 0 },
		[PROTO_SIGN_PSS] = { CKM_RSA_PKCS_PSS, &pss, sizeof(pss) },
		[PROTO_SIGN_ECDSA] = { CKM_ECDSA, NULL, 0 },
		[PROTO_SIGN_EDDSA] = { CKM_EDDSA, NULL, 0 },
	};
	struct sign_block *signature = &call->signature;
	CK_RV rv;

	signature->len = sizeof(signature->data);
	rv = pkcs11h_certificate_signAny_ex(pkcs11->selected, &mechanisms[call->scheme],
					    call->input.data, call->input.len, signature->data,
					    &signature->len);
	if (rv == CKR_OK && call->scheme == PROTO_SIGN_ECDSA && !signature_ecdsa_to_der(signature))
		rv = CKR_SIGNATURE_INVALID;
	return check_rv(rv, "the token failed", &call->cause);
}

static void free_entries(struct pkcs11_call *call)
{
	struct pkcs11_entry *entry, *next;

	DL_FOREACH_SAFE(call->entries, entry, next) {
		X509_free(entry->cert);
		free(entry->id);
		free(entry);
	}
	call->entries = NULL;
}

static bool run_operation(struct pkcs11 *pkcs11, struct pkcs11_call *call)
{
	if (call->operation == PKCS11_LIST)
		return list_certificates(call);
	return call->operation == PKCS11_SIGN ? sign(pkcs11, call) :
						select_certificate(pkcs11, call);
}

/*
 * pkcs11-helper 1.30 keeps the session of a failed login open. It would then not ask for
 * the PIN again, and see only the token's public objects.
 */
static void close_failed_login(struct pkcs11 *pkcs11)
{
	if (!pkcs11->lacks_pin)
		return;
	pkcs11h_token_logout(pkcs11->lacks_pin);
	pkcs11h_token_freeTokenId(pkcs11->lacks_pin);
	pkcs11->lacks_pin = NULL;
}

void pkcs11_run(struct pkcs11 *pkcs11, struct pkcs11_call *call)
{
	free_entries(call);
	call->result = PKCS11_DONE;
	pthread_mutex_lock(&pkcs11->lock);
	pkcs11->call = call;
	if (initialize(pkcs11, &call->cause) && run_operation(pkcs11, call))
		call->result = PKCS11_DONE;
	else if (call->result == PKCS11_DONE)
		call->result = PKCS11_FAILED;
	close_failed_login(pkcs11);
	pkcs11->call = NULL;
	pthread_mutex_unlock(&pkcs11->lock);
	explicit_bzero(call->pin, sizeof(call->pin));
	if (call->result != PKCS11_DONE)
		free_entries(call);
}

void pkcs11_call_clear(struct pkcs11_call *call)
{
	free_entries(call);
	free(call->id);
	explicit_bzero(call, sizeof(*call));
}

struct pkcs11 *pkcs11_new(const struct pkcs11_options *options)
{
	struct pkcs11 *pkcs11 = malloc(sizeof(*pkcs11));

	if (pkcs11)
		*pkcs11 = (struct pkcs11){ options, .lock = PTHREAD_MUTEX_INITIALIZER };
	return pkcs11;
}

void pkcs11_free(struct pkcs11 *pkcs11)
{
	if (pkcs11 && pkcs11->selected)
		pkcs11h_certificate_freeCertificate(pkcs11->selected);
	if (pkcs11 && pkcs11->initialized)
		pkcs11h_terminate();
	free(pkcs11);
}

static bool check_id(const char *text, struct errmsg *cause)
{
	pkcs11h_certificate_id_t id;
	bool valid;

	if (!check_rv(pkcs11h_initialize(), "cannot start pkcs11-helper", cause))
		return false;
	pkcs11h_setLogLevel(PKCS11H_LOG_QUIET);
	valid = parse_id(text, &id, cause);
	if (valid)
		pkcs11h_certificate_freeCertificateId(id);
	pkcs11h_terminate();
	return valid;
}

bool pkcs11_check(const struct config *config, config_report_fn report)
{
	const struct pkcs11_options *options = &config->pkcs11;
	struct errmsg cause;
	bool ok;

	if (!config_uses_pkcs11(config))
		return true;
	ok = !options->id || check_id(options->id, &cause);
	for (size_t i = 0; ok && provider_path(options, i); i++)
		ok = check_library(provider_path(options, i), &cause);
	if (!ok)
		config_report_cause(config, report, cause.text);
	return ok;
}
