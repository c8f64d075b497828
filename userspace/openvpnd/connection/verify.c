// SPDX-License-Identifier: MIT
/* The checks of a peer that take time: the CRL, and the two verify hooks. */
#include <fcntl.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "common/io.h"
#include "connection/private.h"
#include "credentials/crl.h"
#include "hooks/hook.h"
#include "util/log.h"

static void conclude(struct connection *connection, const char *refusal)
{
	uint64_t now = connection_now(connection);

	if (refusal)
		proto_session_refuse(connection->session, refusal, now);
	else
		proto_session_proceed(connection->session, now);
	connection_schedule(connection);
}

static void refuse_certificate(struct connection *connection, const char *why)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct errmsg cause;

	proto_cert_refuse(&cause, sk_X509_value(chain, 0),
			  sk_X509_value(chain, connection->verify.depth), why);
	conclude(connection, cause.text);
}

static struct tempfile *write_tempfile(const char *directory, const char *purpose,
				       const void *data, size_t len)
{
	struct tempfile *file = tempfile_new(directory, purpose, NULL);
	int fd = file ? open(file->path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
	bool written = fd >= 0 && !io_write_all(fd, data, len);

	if (fd >= 0)
		close(fd);
	if (written)
		return file;
	tempfile_put(file);
	return NULL;
}

static void metadata_judged(void *arg, int status, const char *outcome)
{
	struct connection *connection = arg;
	struct errmsg cause;

	connection->verify.hook = NULL;
	errmsg_set(&cause, "tls-crypt-v2-verify refused its key: %s", outcome);
	conclude(connection, status ? cause.text : NULL);
}

void verify_metadata(void *owner, const struct proto_metadata *metadata)
{
	struct connection *connection = owner;
	const struct config *config = connection->ctx->config;
	struct hook_spec spec = {
		.type = HOOK_TLS_CRYPT_V2_VERIFY,
		.config = config,
		.pre_auth = true,
		.done = metadata_judged,
		.arg = connection,
	};
	struct env *env;

	if (!hook_is_set(HOOK_TLS_CRYPT_V2_VERIFY, config)) {
		conclude(connection, NULL);
		return;
	}

	env = env_new();
	spec.env = env;
	spec.files[0] = write_tempfile(config->tmp_dir, "metadata", metadata->data,
				       metadata->len);
	if (spec.files[0]) {
		env_set(env, "metadata_type", "%u", metadata->type);
		env_set(env, "metadata_file", "%s", spec.files[0]->path);
		connection->verify.hook = hook_run(&spec);
	} else {
		conclude(connection, "tls-crypt-v2-verify cannot be started");
	}
	tempfile_put(spec.files[0]);
	env_free(env);
}

static struct tempfile *export_certificate(const char *directory, const X509 *cert)
{
	BIO *pem = BIO_new(BIO_s_mem());
	struct tempfile *file = NULL;
	char *text;

	if (pem && PEM_write_bio_X509(pem, cert)) {
		long len = BIO_get_mem_data(pem, &text);

		file = write_tempfile(directory, "cert", text, len);
	}
	BIO_free(pem);
	return file;
}

static void certificate_judged(void *arg, int status, const char *outcome);

static void run_tls_verify(struct connection *connection, const X509 *cert)
{
	const struct config *config = connection->ctx->config;
	struct env *env = connection->ctx->new_env(connection->ctx);
	char *subject = proto_cert_subject(cert), depth[16];
	struct hook_spec spec = {
		.type = HOOK_TLS_VERIFY,
		.config = config,
		.args = { depth, subject },
		.env = env,
		.pre_auth = !connection->authenticated,
		.done = certificate_judged,
		.arg = connection,
	};

	snprintf(depth, sizeof(depth), "%d", connection->verify.depth);
	connection_fill_env(connection, env);
	if (config->tls_export_cert)
		spec.files[0] = export_certificate(config->tls_export_cert, cert);
	if (spec.files[0])
		env_set(env, "peer_cert", "%s", spec.files[0]->path);
	if (subject && (spec.files[0] || !config->tls_export_cert))
		connection->verify.hook = hook_run(&spec);
	else
		refuse_certificate(connection, "tls-verify cannot be started");

	tempfile_put(spec.files[0]);
	OPENSSL_free(subject);
	env_free(env);
}

/* From the root down to the peer's own. */
static void verify_next(struct connection *connection)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct verify *verify = &connection->verify;

	if (!hook_is_set(HOOK_TLS_VERIFY, connection->ctx->config) || !verify->depth--) {
		conclude(connection, NULL);
		return;
	}
	run_tls_verify(connection, sk_X509_value(chain, verify->depth));
}

static void certificate_judged(void *arg, int status, const char *outcome)
{
	struct connection *connection = arg;
	struct errmsg why;

	connection->verify.hook = NULL;
	if (!status) {
		verify_next(connection);
		return;
	}
	errmsg_set(&why, "tls-verify: %s", outcome);
	refuse_certificate(connection, why.text);
}

static void crl_consulted(void *arg, enum crl_verdict verdict, const char *why)
{
	struct connection *connection = arg;

	connection->verify.check = NULL;
	if (verdict == CRL_WARNING)
		log_warn("%s: %s", connection->label, why);
	if (verdict != CRL_REFUSED)
		verify_next(connection);
	else
		conclude(connection, why);
}

void verify_certificate(void *owner, const struct proto_identity *peer)
{
	struct connection *connection = owner;
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct connection_ctx *ctx = connection->ctx;
	struct verify *verify = &connection->verify;

	if (!connection->authenticated)
		connection->identity = *peer;
	verify->depth = sk_X509_num(chain);

	/* TLS has judged by the credentials that it began with. */
	if (!ctx->credentials->crl &&
	    proto_session_uses_tls(connection->session, ctx->credentials->tls)) {
		verify_next(connection);
		return;
	}
	verify->check = crl_check_start(ctx->loop, ctx->credentials, chain, connection->authenticated,
					crl_consulted, connection);
	if (!verify->check)
		conclude(connection, "out of memory");
}

static void rechecked(void *arg, enum crl_verdict verdict, const char *why)
{
	struct connection *connection = arg;

	connection->verify.recheck = NULL;
	if (verdict == CRL_REFUSED)
		connection_end(connection, CONNECTION_END_CERTIFICATE, why,
			       connection->ctx->config->is_server ? "RESTART" : NULL,
			       LINGER_EXIT_MS);
}

void connection_recheck(struct connection *connection)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct verify *verify = &connection->verify;

	if (connection->state != CONNECTION_OPEN)
		return;
	proto_session_set_tls(connection->session, connection->ctx->credentials->tls);
	if (!chain)
		return;

	crl_check_cancel(verify->recheck);
	verify->recheck = crl_check_start(connection->ctx->loop, connection->ctx->credentials, chain,
					  connection->authenticated, rechecked, connection);
	if (!verify->recheck)
		connection_abort(connection, "out of memory");
}

void verify_cancel(struct connection *connection)
{
	struct verify *verify = &connection->verify;

	hook_cancel(verify->hook);
	crl_check_cancel(verify->check);
	crl_check_cancel(verify->recheck);
	*verify = (struct verify){};
}
