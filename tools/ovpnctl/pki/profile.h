/* SPDX-License-Identifier: MIT */
/* A client's profile: the server's profile.txt, and then certificates and keys. */
#ifndef OVPNCTL_PKI_PROFILE_H
#define OVPNCTL_PKI_PROFILE_H

#include "pki/input.h"
#include "pki/server_dir.h"

struct profile {
	struct identity client;
	/* Each is empty if it is not used. */
	char passphrase[INPUT_PASSPHRASE_SIZE];
	char key_file[PKI_MAX_NAME + sizeof(".key")];	/* where the client has its own key */
};

int profile_print(struct ctl *ctl, const struct server_dir *dir, const struct profile *profile,
		  BIO *text);

#endif /* OVPNCTL_PKI_PROFILE_H */
