// SPDX-License-Identifier: MIT
/* Makes the text of a client's profile. */
#include <errno.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <string.h>
#include <unistd.h>

#include "common/genkey.h"

#include "pki/profile.h"

/* Of PBKDF2 with HMAC-SHA256. OpenSSL's default of 2,048 hardly slows a search. */
#define PASSPHRASE_ITERATIONS	600000

static int print_tls_crypt_key(struct ctl *ctl, const struct server_dir *dir, BIO *profile)
{
	struct file_path path = server_dir_path(dir, SERVER_DIR_TLS_CRYPT_KEY);
	BIO *server_key = server_dir_text_new();
	int err = server_dir_read_text(ctl, path.s, server_key);
	char key[PROTO_KEY_TEXT_SIZE], *text;
	struct errmsg cause;

	if (err)
		goto out;
	if (BIO_write(server_key, "", 1) != 1 || !BIO_get_mem_data(server_key, &text))
		err = pki_fail(ctl, path.s);
	else if (proto_genkey_v2_client(key, text, NULL, time(NULL), &cause))
		err = ctl_fail(ctl, -EINVAL, "%s: %s", path.s, cause.text);
	else if (BIO_puts(profile, "<tls-crypt-v2>\n") <= 0 || BIO_puts(profile, key) <= 0 ||
		 BIO_puts(profile, "</tls-crypt-v2>\n") <= 0)
		err = pki_fail(ctl, "making the profile");
	explicit_bzero(key, sizeof(key));
out:
	BIO_free(server_key);
	return err;
}

static bool print_encrypted_key(BIO *profile, const EVP_PKEY *key, const char *passphrase)
{
	PKCS8_PRIV_KEY_INFO *plain = EVP_PKEY2PKCS8(key);
	X509_SIG *sealed = plain ? PKCS8_encrypt(NID_hmacWithSHA256, EVP_aes_256_cbc(), passphrase,
						 -1, NULL, 16, PASSPHRASE_ITERATIONS, plain) : NULL;
	bool ok = sealed && PEM_write_bio_PKCS8(profile, sealed);

	X509_SIG_free(sealed);
	PKCS8_PRIV_KEY_INFO_free(plain);
	return ok;
}

static bool print_key(BIO *text, const struct profile *profile)
{
	const EVP_PKEY *key = profile->client.key;

	if (profile->key_file[0])
		return server_dir_print_path(text, "key", profile->key_file);
	return BIO_puts(text, "<key>\n") > 0 &&
	       (profile->passphrase[0] ? print_encrypted_key(text, key, profile->passphrase) :
		PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL)) &&
	       BIO_puts(text, "</key>\n") > 0;
}

int profile_print(struct ctl *ctl, const struct server_dir *dir, const struct profile *profile,
		  BIO *text)
{
	int err = server_dir_read_text(ctl, server_dir_path(dir, SERVER_DIR_TEMPLATE).s, text);

	if (err)
		return err;
	if (BIO_puts(text, "<ca>\n") <= 0 || !PEM_write_bio_X509(text, dir->ca.cert) ||
	    BIO_puts(text, "</ca>\n<cert>\n") <= 0 ||
	    !PEM_write_bio_X509(text, profile->client.cert) ||
	    BIO_puts(text, "</cert>\n") <= 0 || !print_key(text, profile))
		return pki_fail(ctl, "making the profile");
	if (access(server_dir_path(dir, SERVER_DIR_TLS_CRYPT_KEY).s, F_OK) &&
	    !access(server_dir_path(dir, SERVER_DIR_NO_TLS_CRYPT_KEY).s, F_OK))
		return 0;
	return print_tls_crypt_key(ctl, dir, text);
}
