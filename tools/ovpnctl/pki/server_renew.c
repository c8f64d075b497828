// SPDX-License-Identifier: MIT
/* The commands `server renew` and `crl renew`. */
#include <errno.h>
#include <openssl/pem.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "pki/commands.h"
#include "pki/records.h"

static void report(struct ctl *ctl, const struct server_dir *dir, const char *file,
		   const char *advice)
{
	time_t expires = pki_summarize(dir->ca.cert).expires;
	struct file_path path = server_dir_path(dir, "%s", file);
	json_object *outcome;

	if (!ctl->json) {
		printf("Wrote %s, which lasts until %s.%s\n", path.s, text_time(expires, true).s,
		       advice);
		return;
	}
	outcome = jsonout_outcome(true);
	ovpn_json_string(outcome, "file", path.s);
	ovpn_json_string(outcome, "expires", text_time(expires, false).s);
	jsonout_print_line(ctl, outcome);
}

/* The key stays, so that one rename does it all and no reload can find half of a pair. */
static int renew_cert(struct ctl *ctl, const struct server_dir *dir)
{
	struct file_path path = server_dir_path(dir, SERVER_DIR_SERVER_CERT);
	X509 *cert = NULL;
	int err = server_dir_read_cert(ctl, path.s, &cert);

	if (!err && !pki_has_issued(&dir->ca, cert))
		err = ctl_fail(ctl, -EINVAL, "%s is from another authority; renew it there",
			       path.s);
	if (!err && records_revoked_at(dir, cert))
		err = ctl_fail(ctl, -EKEYREVOKED, "%s is revoked, so its key must not be used again",
			       path.s);
	err = err ?: pki_reissue(ctl, &dir->ca, cert);
	if (!err) {
		BIO *text = server_dir_text_new();

		err = server_dir_replace_text(ctl, path.s, text, PEM_write_bio_X509(text, cert));
	}
	X509_free(cert);
	return err;
}

int cmd_server_renew(struct ctl *ctl, const struct args *args)
{
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "renew the server's certificate");
	err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?:
	      server_dir_check_ca(ctl, &dir) ?: renew_cert(ctl, &dir);
	if (!err)
		report(ctl, &dir, SERVER_DIR_SERVER_CERT, "\nReload the server to use it.");
	server_dir_close(&dir);
	return err;
}

int cmd_crl_renew(struct ctl *ctl, const struct args *args)
{
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "renew the revocation list");
	err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?:
	      server_dir_check_ca(ctl, &dir) ?: records_complete_crl(ctl, &dir);
	dir.crl_changed = true;
	err = err ?: server_dir_save_crl(ctl, &dir);
	if (!err)
		report(ctl, &dir, SERVER_DIR_CRL, "");
	server_dir_close(&dir);
	return err;
}
