// SPDX-License-Identifier: MIT
/* The commands `client revoke`, `client retire` and `client repair`. */
#include <errno.h>

#include "pki/commands.h"
#include "pki/records.h"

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
	int err;

	err = records_complete_crl(ctl, dir) ?:
	      records_each_of(ctl, dir, name, revoke_cert, &found);
	if (err)
		return err;

	err = records_save_revocations(ctl, dir, name);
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

struct retirement {
	bool has_old, has_new;
};

static int revoke_if_renewed(struct ctl *ctl, struct server_dir *dir, const char *path, X509 *cert,
			     void *arg)
{
	struct retirement *found = arg;

	if (records_is_renewed(dir, cert))
		return revoke_cert(ctl, dir, path, cert, &found->has_old);
	found->has_new |= !records_revoked_at(dir, cert) &&
			  pki_summarize(cert).expires > time(NULL);
	return 0;
}

static int retire(struct ctl *ctl, struct server_dir *dir, const char *name)
{
	struct retirement found = { 0 };
	int err = records_complete_crl(ctl, dir) ?:
		  records_each_of(ctl, dir, name, revoke_if_renewed, &found);

	if (err)
		return err;
	if (!found.has_old)
		return ctl_fail(ctl, -ENOENT, "it has no profile that a renewal has replaced; see 'ovpnctl client list'");
	if (!found.has_new)
		return ctl_fail(ctl, -EKEYEXPIRED, "its newest profile no longer works; renew it again, or revoke the client");
	return records_save_revocations(ctl, dir, name);
}

int cmd_client_retire(struct ctl *ctl, const struct args *args)
{
	const char *name = args->of[P_CLIENT].text;
	struct server_dir dir;
	int err;

	ctl_set_action(ctl, "retire the old profile of %s", name);
	err = server_dir_open(ctl, args, SERVER_DIR_CHANGE, &dir) ?: retire(ctl, &dir, name);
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
	      records_each_unrevoked(ctl, &dir, records_move_if_revoked, NULL);
	server_dir_close(&dir);
	return err;
}
