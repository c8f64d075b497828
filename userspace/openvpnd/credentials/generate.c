// SPDX-License-Identifier: MIT
/* Implements --genkey: makes a key and writes it to a file or to standard output. */
#include <unistd.h>

#include "common/genkey.h"
#include "common/io.h"
#include "credentials/credentials.h"

static int make_key(const struct config *config, char *text, struct errmsg *cause)
{
	switch (config->genkey) {
	case GENKEY_TLS_CRYPT_V2_SERVER:
		return proto_genkey_v2_server(text, cause);
	case GENKEY_TLS_CRYPT_V2_CLIENT:
		if (!config->tls_crypt_v2.text)
			return errmsg_set(cause, "a client's key is made with its server's; add --tls-crypt-v2 FILE");
		return proto_genkey_v2_client(text, config->tls_crypt_v2.text,
					      config->genkey_metadata, time(NULL), cause);
	case GENKEY_AUTH_TOKEN:
		return proto_genkey_auth_token(text, cause);
	default:
		return proto_genkey_static(text, cause);
	}
}

static int write_key(const char *path, const char *text, struct errmsg *cause)
{
	int err = *path ? io_replace_file(path, 0600, text, strlen(text)) :
			  io_write_all(STDOUT_FILENO, text, strlen(text));

	if (err)
		return errmsg_set(cause, "cannot write '%s': %s",
				  *path ? path : "standard output", strerror(-err));
	return 0;
}

bool credentials_generate(const struct config *config, config_report_fn report)
{
	struct errmsg cause, detail;
	char text[PROTO_KEY_TEXT_SIZE];
	int err;

	err = make_key(config, text, &detail) ?:
	      write_key(config->genkey_path ?: "", text, &detail);
	OPENSSL_cleanse(text, sizeof(text));
	if (err) {
		errmsg_set(&cause, "genkey: %s", detail.text);
		report(true, cause.text);
	}
	return !err;
}
