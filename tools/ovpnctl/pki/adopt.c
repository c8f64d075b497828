// SPDX-License-Identifier: MIT
/*
 * The command `adopt`, which takes over an easy-rsa PKI. The server keeps its config, since
 * the profiles that are out there depend on it, and new profiles copy one of those.
 */
#include <errno.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/text.h"
#include "common/textfile.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "pki/commands.h"
#include "pki/config_file.h"
#include "pki/easy_rsa.h"

#define EASY_RSA_CA_KEY	"private/ca.key"
/* What belongs to the owner of the sample profile, or comes from the server's files instead. */
#define NOT_IN_TEMPLATE \
	"ca capath cert key pkcs12 extra-certs askpass cryptoapicert pkcs11-id pkcs11-providers " \
	"pkcs11-id-management management-external-key management-external-cert auth-token " \
	"auth-token-user http-proxy-user-pass tls-auth tls-crypt tls-crypt-v2 key-direction config"

struct adoption {
	struct easy_rsa from;
	struct config_file config, profile;
};

static int read_ca(struct ctl *ctl, const struct args *args, const struct server_dir *pki,
		   struct server_dir *dir)
{
	struct file_path cert = server_dir_path(pki, SERVER_DIR_CA_CERT);
	struct file_path key = server_dir_path(pki, EASY_RSA_CA_KEY);
	int err = server_dir_read_cert(ctl, cert.s, &dir->ca.cert);

	if (err)
		return err;
	if (X509_self_signed(dir->ca.cert, 0) != 1)
		return ctl_fail(ctl, -EINVAL, "%s is an intermediate CA, and only a root can be adopted",
				cert.s);
	if (pki_summarize(dir->ca.cert).expires <= time(NULL))
		return ctl_fail(ctl, -EKEYEXPIRED, "%s has expired", cert.s);
	return server_dir_read_ca_key(ctl, args, dir, key.s);
}

static int read_server_cert(struct ctl *ctl, struct adoption *adoption,
			    const struct server_dir *dir)
{
	const struct config_file *config = &adoption->config;
	const struct config_option *option = config_file_find(config, "cert");
	char *text;
	BIO *pem;
	int err;

	if (!option)
		return ctl_fail(ctl, -EINVAL, "%s has no 'cert' line", config->path);
	err = config_file_load(ctl, config, option, &text);
	if (err)
		return err;
	pem = BIO_new_mem_buf(text, -1);
	if (!PEM_read_bio_X509(pem, &adoption->from.server, NULL, NULL) ||
	    !pki_has_issued(&dir->ca, adoption->from.server))
		err = ctl_fail(ctl, -EINVAL, "the 'cert' of %s is not a certificate from %s",
			       config->path, adoption->from.pki.path);
	BIO_free(pem);
	textfile_free(text);
	return err;
}

static int check_roles(struct ctl *ctl, const struct adoption *adoption)
{
	const struct config_file *config = &adoption->config, *profile = &adoption->profile;

	if (config_file_find(config, "client") || config_file_find(config, "tls-client"))
		return ctl_fail(ctl, -EINVAL, "%s is a client's profile, not a server's config",
				config->path);
	if (!config_file_find(profile, "remote"))
		return ctl_fail(ctl, -EINVAL, "%s has no 'remote' line, so it is no client's profile",
				profile->path);
	return 0;
}

/* The CRL in use may have more than the index: other CAs' lists, or what a restore has lost. */
static int keep_crl_in_use(struct ctl *ctl, const struct config_file *config,
			   struct server_dir *dir)
{
	const struct config_option *option = config_file_find(config, "crl-verify");
	char *text = NULL;
	int err;

	if (!option)
		return 0;
	if (option->words.count > 2)
		return ctl_fail(ctl, -EINVAL, "the 'crl-verify' of %s is a directory; revoke its certificates with easy-rsa, and remove the line",
				config->path);
	err = config_file_load(ctl, config, option, &text);
	if (!err && server_dir_merge_crls(ctl, dir, config->path, text))
		err = ctl_fail(ctl, -EINVAL, "the 'crl-verify' of %s is damaged, or not in PEM form",
			       config->path);
	textfile_free(text);
	return err;
}

/* The clients' direction is the opposite of the server's. */
static bool print_key_direction(BIO *text, const struct config_file *config,
				const struct config_option *tls_auth)
{
	const struct config_option *option = config_file_find(config, "key-direction");
	const char *ours = tls_auth->words.word[2] ?: option ? option->words.word[1] : NULL;
	int direction = ours ? text_index("0 1", ' ', ours) : -1;

	return direction < 0 || BIO_printf(text, "key-direction %d\n", !direction) > 0;
}

static int print_shared_key(struct ctl *ctl, const struct config_file *config, BIO *text)
{
	const struct config_option *tls_auth = config_file_find(config, "tls-auth");
	const struct config_option *option = tls_auth ?: config_file_find(config, "tls-crypt");
	char *key;
	int err;

	if (!option || config_file_find(config, "tls-crypt-v2"))
		return 0;
	err = config_file_load(ctl, config, option, &key);
	if (!err && ((tls_auth && !print_key_direction(text, config, tls_auth)) ||
		     BIO_printf(text, "<%s>\n%s</%s>\n", option->name, key, option->name) <= 0))
		err = pki_fail(ctl, SERVER_DIR_TEMPLATE);
	textfile_free(key);
	return err;
}

/* Comments are left out too: they may name the sample's owner, or hold an old key. */
static int write_template(struct ctl *ctl, const struct adoption *adoption,
			  const struct server_dir *dir)
{
	BIO *text = server_dir_text_new();
	const struct config_option *option;
	bool complete = true;
	int err;

	DL_FOREACH(adoption->profile.options, option) {
		if (!strcmp(option->name, "auth-user-pass"))
			complete &= BIO_puts(text, "auth-user-pass\n") > 0;
		else if (option->name[0] && text_index(NOT_IN_TEMPLATE, ' ', option->name) < 0)
			complete &= BIO_puts(text, option->source) > 0;
	}
	err = print_shared_key(ctl, &adoption->config, text);
	if (!err)
		return server_dir_write_text(ctl, server_dir_path(dir, SERVER_DIR_TEMPLATE).s,
					     MODE_SECRET, text, complete);
	BIO_free(text);
	return err;
}

static int copy_tls_crypt_v2(struct ctl *ctl, const struct config_file *config,
			     const struct server_dir *dir)
{
	static const char note[] = "The server has no tls-crypt-v2 key, so new profiles get none.\n";
	const struct config_option *option = config_file_find(config, "tls-crypt-v2");
	char *key;
	int err;

	if (!option)
		return newfile_write(ctl, server_dir_path(dir, SERVER_DIR_NO_TLS_CRYPT_KEY).s,
				     MODE_PUBLIC, note, strlen(note));
	err = config_file_load(ctl, config, option, &key) ?:
	      newfile_write(ctl, server_dir_path(dir, SERVER_DIR_TLS_CRYPT_KEY).s, MODE_SECRET,
			    key, strlen(key));
	textfile_free(key);
	return err;
}

/* As text, so that an encrypted key stays encrypted. */
static int copy_ca_key(struct ctl *ctl, const struct server_dir *pki, const struct server_dir *dir)
{
	BIO *text = server_dir_text_new();
	int err = server_dir_read_text(ctl, server_dir_path(pki, EASY_RSA_CA_KEY).s, text);

	if (!err)
		return server_dir_write_text(ctl, server_dir_path(dir, SERVER_DIR_CA_KEY).s,
					     MODE_SECRET, text, true);
	BIO_free(text);
	return err;
}

static int fill_directory(struct ctl *ctl, struct server_dir *dir, void *arg)
{
	struct adoption *adoption = arg;
	struct easy_rsa *from = &adoption->from;

	return server_dir_write_cert(ctl, server_dir_path(dir, SERVER_DIR_CA_CERT).s,
				     dir->ca.cert) ?:
	       copy_ca_key(ctl, &from->pki, dir) ?:
	       server_dir_write_cert(ctl, server_dir_path(dir, SERVER_DIR_SERVER_CERT).s,
				     from->server) ?:
	       copy_tls_crypt_v2(ctl, &adoption->config, dir) ?:
	       write_template(ctl, adoption, dir) ?: easy_rsa_copy_certs(ctl, from, dir) ?:
	       server_dir_save_crl(ctl, dir);
}

static bool print_as_comment(BIO *text, const char *lines)
{
	bool ok = true;

	for (const char *c = lines; ok && *c; c++)
		ok = BIO_printf(text, "%s%c", c == lines || c[-1] == '\n' ? "# " : "", *c) > 0;
	return ok;
}

/* The new lines come last, where they also override those of an included file. */
static int rewrite_config(struct ctl *ctl, const struct config_file *config,
			  const struct server_dir *dir)
{
	const struct config_option *option;
	char path[PATH_MAX];
	bool ok = true;
	BIO *text;

	/* Through a symbolic link the file would be overwritten in place. */
	if (!realpath(config->path, path))
		return ctl_fail_errno(ctl, config->path);
	text = server_dir_text_new();
	DL_FOREACH(config->options, option) {
		if (option->included)
			continue;
		if (text_index("cert crl-verify", ' ', option->name) >= 0)
			ok &= print_as_comment(text, option->source);
		else
			ok &= BIO_puts(text, option->source) > 0;
	}
	ok = ok && BIO_puts(text, "\n# Added by 'ovpnctl adopt'. ovpnctl renews these files.\n") > 0 &&
	     server_dir_print_path(text, "cert", server_dir_path(dir, SERVER_DIR_SERVER_CERT).s) &&
	     server_dir_print_path(text, "crl-verify", server_dir_path(dir, SERVER_DIR_CRL).s);
	return server_dir_replace_text(ctl, path, text, ok);
}

static int write_files(struct ctl *ctl, struct adoption *adoption, struct server_dir *dir)
{
	sigset_t signals = block_signals();
	int err = server_dir_create(ctl, dir, fill_directory, adoption);

	if (!err) {
		err = rewrite_config(ctl, &adoption->config, dir);
		if (err)
			server_dir_remove(dir->path);
	}
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return err;
}

static void report(struct ctl *ctl, const struct adoption *adoption, const struct server_dir *dir)
{
	const struct easy_rsa *from = &adoption->from;
	json_object *outcome;

	if (config_file_find(&adoption->config, "chroot"))
		fputs("ovpnctl: warning: the new CRL is outside the chroot, where only openvpnd can read it\n",
		      stderr);
	if (!ctl->json) {
		printf("Copied the CA, %u client certificate%s and %u revoked to %s/.\n"
		       "%s now names the server's certificate and the CRL there.\n"
		       "Reload the server, and from now on use ovpnctl instead of easy-rsa.\n",
		       from->clients, text_plural(from->clients), from->revoked, dir->path,
		       adoption->config.path);
		return;
	}
	outcome = jsonout_outcome(true);
	ovpn_json_string(outcome, "config", adoption->config.path);
	ovpn_json_string(outcome, "folder", dir->path);
	ovpn_json_uint(outcome, "clients", from->clients);
	ovpn_json_uint(outcome, "revoked", from->revoked);
	jsonout_print_line(ctl, outcome);
}

int cmd_adopt(struct ctl *ctl, const struct args *args)
{
	struct adoption adoption = { 0 };
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "adopt the PKI");
	err = server_dir_locate(ctl, args, &dir);
	if (!err && !access(dir.path, F_OK))
		err = newfile_exists(ctl, dir.path);
	err = err ?: easy_rsa_locate(ctl, args->of[P_PKI].text, &adoption.from) ?:
	      config_file_read(ctl, args->of[P_CONFIG].text, &adoption.config) ?:
	      config_file_read(ctl, args->of[P_SAMPLE].text, &adoption.profile) ?:
	      check_roles(ctl, &adoption) ?: read_ca(ctl, args, &adoption.from.pki, &dir) ?:
	      read_server_cert(ctl, &adoption, &dir) ?: server_dir_start_crl(ctl, &dir) ?:
	      easy_rsa_copy_revocations(ctl, &adoption.from, &dir) ?:
	      keep_crl_in_use(ctl, &adoption.config, &dir) ?: write_files(ctl, &adoption, &dir);
	if (!err)
		report(ctl, &adoption, &dir);

	X509_free(adoption.from.server);
	config_file_free(&adoption.config);
	config_file_free(&adoption.profile);
	server_dir_close(&dir);
	return err;
}
