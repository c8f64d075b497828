// SPDX-License-Identifier: MIT
/* The commands `client add` and `client renew`. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"

#include "core/jsonout.h"
#include "pki/commands.h"
#include "pki/profile.h"
#include "pki/records.h"

struct order {
	const char *name, *file;
	bool renewal;
	int days;
	X509 *old;	/* the certificate that is renewed, or NULL */
	struct profile profile;
};

/* Keeps the first, which is the current one unless that is revoked. */
static int find_unrevoked(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			  void *arg)
{
	X509 **found = arg;

	(void)ctl, (void)path;
	if (!*found && !records_revoked_at(dir, cert) && X509_up_ref(cert))
		*found = cert;
	return 0;
}

static int check_name(struct ctl *ctl, struct server_dir *dir, struct order *order)
{
	int err = records_each_of(ctl, dir, order->name, find_unrevoked, &order->old);
	bool found = order->old;

	if (err || found == order->renewal)
		return err;
	if (found)
		return ctl_fail(ctl, -EEXIST, "it has a profile already; renew or revoke that");
	return ctl_fail(ctl, -ENOENT, "it is unknown or revoked; see 'ovpnctl client list'");
}

struct key_search {
	const EVP_PKEY *key;
	bool revoked, in_use;
};

static int find_key(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
		    void *arg)
{
	struct key_search *search = arg;
	const EVP_PKEY *key = X509_get0_pubkey(cert);

	(void)ctl, (void)path;
	if (!key || EVP_PKEY_eq(key, search->key) != 1)
		return 0;
	if (records_revoked_at(dir, cert))
		search->revoked = true;
	else
		search->in_use = true;
	return 0;
}

/* Signing an old request would let a stolen key back in. A client may keep its present key. */
static int check_request(struct ctl *ctl, struct server_dir *dir, const struct order *order)
{
	struct key_search search = { .key = order->profile.client.key };
	int err;

	if (!search.key)
		return 0;
	err = records_each(ctl, dir, SERVER_DIR_REVOKED, find_key, &search) ?:
	      records_each_of(ctl, dir, order->name, find_key, &search);
	if (err || !search.revoked || search.in_use)
		return err;
	return ctl_fail(ctl, -EKEYREVOKED, "the request has the key of a revoked certificate; ask for one with a new key");
}

static int mark_renewed(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			void *newest)
{
	(void)path;
	return X509_cmp(cert, newest) ? records_set_renewed(ctl, dir, cert) : 0;
}

/*
 * The certificate is recorded first, since the profile could not be revoked otherwise. The
 * record stays if part of the profile may have been printed. The older certificates count as
 * renewed only at the end, so that `client retire` never revokes a client's only profile.
 */
static int record_and_write(struct ctl *ctl, struct server_dir *dir, const struct order *order,
			    BIO *text)
{
	X509 *cert = order->profile.client.cert;
	int err = records_add(ctl, dir, cert);
	char *bytes = NULL;
	long len = BIO_get_mem_data(text, &bytes);

	if (err)
		return err;
	if (is_stdio(order->file)) {
		ctl->printed = true;
		err = io_write_all(STDOUT_FILENO, bytes, len);
		if (err)
			return ctl_fail(ctl, err, "standard output: %s; renew the client, and then retire this profile",
					strerror(-err));
	} else {
		err = newfile_write(ctl, order->file, MODE_SECRET, bytes, len);
		if (err) {
			records_undo_add(dir, cert);
			return err;
		}
	}
	return records_each_of(ctl, dir, order->name, mark_renewed, cert) ?:
	       records_set_current(ctl, dir, cert);
}

static void report(struct ctl *ctl, const struct order *order)
{
	const struct profile *profile = &order->profile;
	json_object *outcome;

	if (ctl->json) {
		outcome = jsonout_outcome(true);
		ovpn_json_string(outcome, "file", order->file);
		ovpn_json_string(outcome, "serial", pki_summarize(profile->client.cert).serial);
		jsonout_print_line(ctl, outcome);
		return;
	}
	if (profile->key_file[0])
		printf("Wrote %s. The client keeps its key beside it, as %s.\n", order->file,
		       profile->key_file);
	else
		printf("Wrote %s. It holds a private key, so move it by a safe way.\n",
		       order->file);
	if (order->renewal)
		puts("Once the client uses it, revoke the old one with 'ovpnctl client retire'.");
}

static int issue(struct ctl *ctl, struct server_dir *dir, struct order *order)
{
	BIO *text = server_dir_text_new();
	sigset_t signals;
	int err;

	err = check_name(ctl, dir, order) ?: check_request(ctl, dir, order) ?:
	      records_complete_crl(ctl, dir) ?: server_dir_check_ca(ctl, dir) ?:
	      pki_issue(ctl, &dir->ca, PKI_CLIENT, order->name, order->days,
			&order->profile.client);
	/* The server's files and scripts may know an adopted client by any part of its subject. */
	if (!err && order->old)
		err = pki_copy_subject(ctl, &dir->ca, order->profile.client.cert, order->old);
	err = err ?: profile_print(ctl, dir, &order->profile, text);

	signals = block_signals();
	err = err ?: records_save_revocations(ctl, dir, order->name) ?:
	      record_and_write(ctl, dir, order, text);
	sigprocmask(SIG_SETMASK, &signals, NULL);

	if (!err && !is_stdio(order->file))
		report(ctl, order);
	BIO_free(text);
	return err;
}

static int read_input(struct ctl *ctl, const struct args *args, struct order *order)
{
	struct profile *profile = &order->profile;

	if (args_has(args, P_PASSPHRASE))
		return input_new_passphrase(ctl, args->of[P_PASSPHRASE].text, profile->passphrase);
	if (!args_has(args, P_REQUEST))
		return 0;
	snprintf(profile->key_file, sizeof(profile->key_file), "%s.key", order->name);
	return input_request(ctl, args->of[P_REQUEST].text, &profile->client.key);
}

static int make_profile(struct ctl *ctl, const struct args *args, const char *name, bool renewal)
{
	char default_file[PKI_MAX_NAME + sizeof(".ovpn")];
	struct order order = {
		.name = name,
		.file = args->of[P_PROFILE].text ?: default_file,
		.renewal = renewal,
		.days = args->of[P_DAYS].number ?: PKI_CLIENT_DAYS,
	};
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "%s client %s", renewal ? "renew" : "add", name);
	snprintf(default_file, sizeof(default_file), "%s.ovpn", name);
	if (is_stdio(order.file) && isatty(STDOUT_FILENO))
		return ctl_fail(ctl, -ENOTTY, "keys are not shown on a terminal; name a file");

	err = read_input(ctl, args, &order);
	if (!err) {
		err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?:
		      issue(ctl, &dir, &order);
		server_dir_close(&dir);
	}
	X509_free(order.old);
	identity_release(&order.profile.client);
	explicit_bzero(order.profile.passphrase, sizeof(order.profile.passphrase));
	return err;
}

int cmd_client_add(struct ctl *ctl, const struct args *args)
{
	return make_profile(ctl, args, args->of[P_NEW_CLIENT].text, false);
}

int cmd_client_renew(struct ctl *ctl, const struct args *args)
{
	return make_profile(ctl, args, args->of[P_CLIENT].text, true);
}
