// SPDX-License-Identifier: MIT
/* Runs the CRL check and the verify hooks while a connection's handshake waits. */
#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "connection/connection.h"
#include "credentials/crl.h"
#include "hooks/hook.h"
#include "util/log.h"

static void finish(struct connection *connection, const char *refusal)
{
	connection->verify.done(connection, refusal);
}

static void refuse_certificate(struct connection *connection, const char *why)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct errmsg cause;

	proto_cert_refuse(&cause, sk_X509_value(chain, 0),
			  sk_X509_value(chain, connection->verify.depth), why);
	finish(connection, cause.text);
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

static void on_metadata_hook_done(void *arg, int status, const char *outcome)
{
	struct connection *connection = arg;
	struct errmsg cause;

	connection->verify.hook = NULL;
	errmsg_set(&cause, "tls-crypt-v2-verify refused its key: %s", outcome);
	finish(connection, status ? cause.text : NULL);
}

void verify_metadata(struct connection *connection, const struct proto_metadata *metadata,
		     verify_fn done)
{
	const struct config *config = connection->ctx->config;
	struct hook_spec spec = {
		.type = HOOK_TLS_CRYPT_V2_VERIFY,
		.config = config,
		.pre_auth = true,
		.done = on_metadata_hook_done,
		.arg = connection,
	};
	struct env *env;

	connection->verify.done = done;
	if (!hook_is_set(HOOK_TLS_CRYPT_V2_VERIFY, config)) {
		finish(connection, NULL);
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
		finish(connection, "tls-crypt-v2-verify cannot be started");
	}
	tempfile_put(spec.files[0]);
	env_free(env);
}

static char *certificate_text(const X509 *cert)
{
	BIO *pem = BIO_new(BIO_s_mem());
	char *text, *copy = NULL;

	if (pem && PEM_write_bio_X509(pem, cert)) {
		long len = BIO_get_mem_data(pem, &text);

		copy = strndup(text, len);
	}
	BIO_free(pem);
	return copy;
}

static void on_tls_verify_done(void *arg, int status, const char *outcome);

static void run_tls_verify(struct connection *connection, const X509 *cert)
{
	const struct config *config = connection->ctx->config;
	struct env *env = connection->ctx->new_env(connection->ctx);
	char *subject = proto_cert_subject(cert), *pem = certificate_text(cert), depth[16];
	struct hook_spec spec = {
		.type = HOOK_TLS_VERIFY,
		.config = config,
		.args = { depth, subject },
		.env = env,
		.pre_auth = !connection->tls_authenticated,
		.done = on_tls_verify_done,
		.arg = connection,
		.client = connection->plugin_client,
		.cert = pem,
		.cert_depth = connection->verify.depth,
	};

	snprintf(depth, sizeof(depth), "%d", connection->verify.depth);
	connection_fill_env(connection, env);
	if (config->tls_export_cert && pem)
		spec.files[0] = tempfile_new(config->tls_export_cert, "cert", pem);
	if (spec.files[0])
		env_set(env, "peer_cert", "%s", spec.files[0]->path);
	if (subject && pem && (spec.files[0] || !config->tls_export_cert))
		connection->verify.hook = hook_run(&spec);
	else
		refuse_certificate(connection, "tls-verify cannot be started");

	tempfile_put(spec.files[0]);
	OPENSSL_free(subject);
	free(pem);
	env_free(env);
}

static void on_tls_final_done(void *arg, int status, const char *outcome)
{
	struct connection *connection = arg;

	connection->verify.hook = NULL;
	finish(connection, status ? outcome : NULL);
}

/* On a server, the event TLS_FINAL follows the login instead. */
static void run_tls_final(struct connection *connection)
{
	const struct config *config = connection->ctx->config;
	struct env *env;

	if (config->is_server || !hook_is_set(HOOK_TLS_FINAL, config)) {
		finish(connection, NULL);
		return;
	}
	env = connection->ctx->new_env(connection->ctx);
	connection_fill_env(connection, env);
	if (!connection_export_to_env(connection, env)) {
		env_free(env);
		finish(connection, "its keying material cannot be exported");
		return;
	}
	connection->verify.hook = hook_run(&(struct hook_spec){
		.type = HOOK_TLS_FINAL,
		.config = config,
		.env = env,
		.done = on_tls_final_done,
		.arg = connection,
	});
	env_free(env);
}

/* Runs tls-verify for the next certificate, from the root CA down to the peer's own. */
static void verify_next(struct connection *connection)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct verify *verify = &connection->verify;

	if (!hook_is_set(HOOK_TLS_VERIFY, connection->ctx->config) || !verify->depth--) {
		run_tls_final(connection);
		return;
	}
	run_tls_verify(connection, sk_X509_value(chain, verify->depth));
}

static void on_tls_verify_done(void *arg, int status, const char *outcome)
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

static void on_crl_checked(void *arg, enum crl_verdict verdict, const char *why)
{
	struct connection *connection = arg;

	connection->verify.crl_check = NULL;
	if (verdict == CRL_WARNING)
		log_warn("%s: %s", connection->label, why);
	if (verdict != CRL_REFUSED)
		verify_next(connection);
	else
		finish(connection, why);
}

void verify_certificate(struct connection *connection, verify_fn done)
{
	STACK_OF(X509) *chain = proto_session_chain(connection->session);
	struct connection_ctx *ctx = connection->ctx;
	struct verify *verify = &connection->verify;

	verify->done = done;
	verify->depth = sk_X509_num(chain);

	/*
	 * TLS verified the chain against the credentials that the handshake began with. If
	 * a reload has replaced them since, the CRL check verifies it again, CRL or not.
	 */
	if (!ctx->credentials->crl &&
	    proto_session_uses_tls(connection->session, ctx->credentials->tls)) {
		verify_next(connection);
		return;
	}
	verify->crl_check = crl_check_start(ctx->loop, ctx->credentials, chain,
					    connection->tls_authenticated, on_crl_checked,
					    connection);
	if (!verify->crl_check)
		finish(connection, "out of memory");
}

void verify_cancel(struct verify *verify)
{
	hook_cancel(verify->hook);
	crl_check_cancel(verify->crl_check);
	*verify = (struct verify){};
}
