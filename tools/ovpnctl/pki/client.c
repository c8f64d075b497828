// SPDX-License-Identifier: MIT
/* The commands `client add`, `client revoke` and `client repair`. */
#include <errno.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

#include "common/genkey.h"
#include "common/io.h"

#include "core/jsonout.h"
#include "pki/commands.h"
#include "pki/records.h"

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

static int print_profile(struct ctl *ctl, const struct server_dir *dir,
			 const struct identity *client, BIO *profile)
{
	int err = server_dir_read_text(ctl, server_dir_path(dir, SERVER_DIR_TEMPLATE).s, profile);

	if (err)
		return err;
	if (BIO_puts(profile, "<ca>\n") <= 0 ||
	    !PEM_write_bio_X509(profile, dir->ca.cert) ||
	    BIO_puts(profile, "</ca>\n<cert>\n") <= 0 ||
	    !PEM_write_bio_X509(profile, client->cert) ||
	    BIO_puts(profile, "</cert>\n<key>\n") <= 0 ||
	    !PEM_write_bio_PrivateKey(profile, client->key, NULL, NULL, 0, NULL, NULL) ||
	    BIO_puts(profile, "</key>\n") <= 0)
		return pki_fail(ctl, "making the profile");
	return print_tls_crypt_key(ctl, dir, profile);
}

/*
 * The certificate is recorded first, since the profile could not be revoked
 * otherwise. The record stays if part of the profile may have been printed.
 */
static int record_and_write_profile(struct ctl *ctl, const struct server_dir *dir, const char *name,
				    const X509 *cert, const char *file, BIO *profile)
{
	int err = records_add(ctl, dir, name, cert);
	char *bytes = NULL;
	long len = BIO_get_mem_data(profile, &bytes);

	if (err)
		return err;
	if (is_stdio(file)) {
		ctl->printed = true;
		err = io_write_all(STDOUT_FILENO, bytes, len);
		return err ? ctl_fail(ctl, err, "standard output: %s; revoke the client and add it again",
				      strerror(-err)) : 0;
	}
	err = newfile_write(ctl, file, MODE_SECRET, bytes, len);
	if (err)
		records_undo_add(dir, name, cert);
	return err;
}

static void report_added(struct ctl *ctl, const X509 *cert, const char *file)
{
	json_object *outcome;

	if (!ctl->json) {
		printf("Wrote %s. It holds a private key, so move it by a safe way.\n", file);
		return;
	}
	outcome = jsonout_outcome(true);
	ovpn_json_string(outcome, "file", file);
	ovpn_json_string(outcome, "serial", pki_summarize(cert).serial);
	jsonout_print_line(ctl, outcome);
}

static int refuse_if_valid(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			   void *arg)
{
	(void)path, (void)arg;
	if (records_revoked_at(dir, cert))
		return 0;
	return ctl_fail(ctl, -EEXIST, "it has a profile already; revoke that first");
}

/* If the command is killed after the CRL is saved, running it again moves the files. */
static int save_revocations(struct ctl *ctl, struct server_dir *dir, const char *name)
{
	return server_dir_save_crl(ctl, dir) ?:
	       records_each_of(ctl, dir, name, records_move_if_revoked, NULL);
}

static int add(struct ctl *ctl, const struct args *args, struct server_dir *dir,
	       const char *file)
{
	const char *name = args->of[P_NEW_CLIENT].text;
	struct identity client = { 0 };
	sigset_t signals;
	BIO *profile;
	int err;

	err = records_each_of(ctl, dir, name, refuse_if_valid, NULL) ?:
	      records_complete_crl(ctl, dir);
	if (err)
		return err;
	if (pki_summarize(dir->ca.cert).expires <= time(NULL))
		return ctl_fail(ctl, -EKEYEXPIRED, "%s has expired",
				server_dir_path(dir, SERVER_DIR_CA_CERT).s);

	profile = server_dir_text_new();
	signals = block_signals();
	err = pki_issue(ctl, &dir->ca, PKI_CLIENT, name,
			args->of[P_DAYS].number ?: PKI_CLIENT_DAYS, &client) ?:
	      print_profile(ctl, dir, &client, profile) ?:
	      save_revocations(ctl, dir, name) ?:
	      record_and_write_profile(ctl, dir, name, client.cert, file, profile);
	sigprocmask(SIG_SETMASK, &signals, NULL);

	if (!err && !is_stdio(file))
		report_added(ctl, client.cert, file);
	BIO_free(profile);
	identity_release(&client);
	return err;
}

int cmd_client_add(struct ctl *ctl, const struct args *args)
{
	const char *name = args->of[P_NEW_CLIENT].text, *file;
	char default_file[PKI_MAX_NAME + sizeof(".ovpn")];
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "add client %s", name);
	snprintf(default_file, sizeof(default_file), "%s.ovpn", name);
	file = args->of[P_PROFILE].text ?: default_file;
	if (is_stdio(file) && isatty(STDOUT_FILENO))
		return ctl_fail(ctl, -ENOTTY, "keys are not shown on a terminal; name a file");

	err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?: add(ctl, args, &dir, file);
	server_dir_close(&dir);
	return err;
}

static int revoke_cert(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		       void *found)
{
	*(bool *)found = true;
	if (pki_has_issued(&dir->ca, cert))
		return pki_revoked_at(dir->crl, cert) ? 0 :
		       server_dir_revoke(ctl, dir, cert, time(NULL));
	if (records_revoked_at(dir, cert))
		return 0;
	return ctl_fail(ctl, -EINVAL, "%s is from another authority; revoke it there, append that list to " SERVER_DIR_CRL " and try again",
			path);
}

static int revoke_client(struct ctl *ctl, struct server_dir *dir, const char *name)
{
	bool found = false;
	sigset_t signals;
	int err;

	err = records_complete_crl(ctl, dir) ?:
	      records_each_of(ctl, dir, name, revoke_cert, &found);
	if (err)
		return err;

	signals = block_signals();
	err = save_revocations(ctl, dir, name);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (!err && !found)
		return ctl_fail(ctl, -ENOENT, "it is unknown or revoked already; see 'ovpnctl client list'");
	return err;
}

int cmd_client_revoke(struct ctl *ctl, const struct args *args)
{
	const char *name = args->of[P_CLIENT].text;
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "revoke client %s", name);
	err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?: revoke_client(ctl, &dir, name);
	server_dir_close(&dir);
	return err;
}

int cmd_client_repair(struct ctl *ctl, const struct args *args)
{
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "repair the revocation list");
	err = server_dir_open(ctl, args, SERVER_DIR_REPAIR, &dir) ?:
	      records_complete_crl(ctl, &dir) ?:
	      server_dir_save_crl(ctl, &dir) ?:
	      records_each(ctl, &dir, SERVER_DIR_CLIENTS, records_move_if_revoked, NULL) ?:
	      records_each(ctl, &dir, SERVER_DIR_ISSUED, records_move_if_revoked, NULL);
	server_dir_close(&dir);
	return err;
}
