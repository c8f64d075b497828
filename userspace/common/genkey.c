// SPDX-License-Identifier: MIT
/* Generates the keys of "openvpnd --genkey" and ovpnctl. */
#include "common/genkey.h"

#include <openssl/rand.h>
#include <stdio.h>

#include "common/bytes.h"
#include "common/wrapped_key.h"

#define BYTES_PER_LINE 16

static int random_key(uint8_t *key, int len, struct errmsg *err)
{
	if (RAND_priv_bytes(key, len) != 1)
		return errmsg_set_openssl(err, "cannot get random bytes");
	return 0;
}

int proto_genkey_static(char text[PROTO_KEY_TEXT_SIZE], struct errmsg *err)
{
	uint8_t key[PROTO_KEY_BLOCK_LEN];

	if (random_key(key, sizeof(key), err))
		return -1;
	text = stpcpy(text, "#\n# 2048 bit OpenVPN static key\n#\n" STATIC_KEY_BEGIN "\n");
	for (size_t i = 0; i < sizeof(key); i++)
		text += snprintf(text, sizeof("00\n"), "%02x%s", key[i],
				 (i + 1) % BYTES_PER_LINE ? "" : "\n");
	stpcpy(text, STATIC_KEY_END "\n");
	OPENSSL_cleanse(key, sizeof(key));
	return 0;
}

static int make_server_key(char *text, const char *name, struct errmsg *err)
{
	uint8_t key[KEY_FILE_SERVER_LEN];

	if (random_key(key, sizeof(key), err))
		return -1;
	key_file_write(text, PROTO_KEY_TEXT_SIZE, name, key, sizeof(key));
	OPENSSL_cleanse(key, sizeof(key));
	return 0;
}

int proto_genkey_auth_token(char text[PROTO_KEY_TEXT_SIZE],
			    struct errmsg *err)
{
	return make_server_key(text, KEY_FILE_AUTH_TOKEN, err);
}

int proto_genkey_v2_server(char text[PROTO_KEY_TEXT_SIZE],
			   struct errmsg *err)
{
	return make_server_key(text, KEY_FILE_V2_SERVER, err);
}

static int make_metadata(struct proto_metadata *metadata, const char *base64,
			 time_t now, struct errmsg *err)
{
	struct writer w = { .data = metadata->data, .size = sizeof(metadata->data) };
	ssize_t len = sizeof(uint64_t);

	if (base64)
		len = base64_decode(w.data, w.size, base64, strlen(base64));
	else
		write_number(&w, now, len);
	if (len < 0)
		return errmsg_set(err, "the metadata must be base64 of at most %d bytes",
				  PROTO_MAX_METADATA);
	metadata->type = base64 ? PROTO_METADATA_USER : PROTO_METADATA_TIME;
	metadata->len = len;
	return 0;
}

int proto_genkey_v2_client(char text[PROTO_KEY_TEXT_SIZE], const char *server_key,
			   const char *metadata, time_t now,
			   struct errmsg *err)
{
	uint8_t server[KEY_FILE_SERVER_LEN], key[PROTO_KEY_BLOCK_LEN + WRAPPED_KEY_MAX];
	struct proto_metadata content;
	size_t len = 0;

	if (!make_metadata(&content, metadata, now, err) &&
	    key_file_read(server_key, KEY_FILE_V2_SERVER, server, sizeof(server),
			  sizeof(server), err) > 0 &&
	    !random_key(key, PROTO_KEY_BLOCK_LEN, err)) {
		len = wrapped_key_seal(server, key, &content, key + PROTO_KEY_BLOCK_LEN);
		if (len)
			key_file_write(text, PROTO_KEY_TEXT_SIZE, KEY_FILE_V2_CLIENT,
				       key, PROTO_KEY_BLOCK_LEN + len);
		else
			errmsg_set_openssl(err, "cannot wrap the key");
	}
	OPENSSL_cleanse(server, sizeof(server));
	OPENSSL_cleanse(key, sizeof(key));
	return len ? 0 : -1;
}
