/* SPDX-License-Identifier: MIT */
/* The key file format of Documentation/ovpnctl.rst. */
#ifndef OVPNCTL_DEVICE_KEYFILE_H
#define OVPNCTL_DEVICE_KEYFILE_H

#include "core/ctl.h"

#define KEYFILE_MAX_SIZE 4096

struct keyfile_dir {
	uint8_t key[OVPN_EPOCH_SECRET_LEN];	/* or the epoch secret */
	uint8_t nonce_tail[OVPN_NONCE_TAIL_LEN];
};

/* One end's key. The caller wipes the struct and its text after use. */
struct keyfile {
	enum ovpn_cipher_alg cipher;
	uint32_t key_len;
	bool epoch;
	struct keyfile_dir encrypt;
	struct keyfile_dir decrypt;
};

/*
 * Parses @len bytes in place; @text has room for one more. An error names the
 * file as @name and the line, and quotes nothing that could be a key.
 */
int keyfile_parse(struct ctl *ctl, const char *name, char *text, size_t len,
		  struct keyfile *key);
/* Writes a string into KEYFILE_MAX_SIZE bytes, and returns its length. */
size_t keyfile_format(const struct keyfile *key, char *text);

#endif /* OVPNCTL_DEVICE_KEYFILE_H */
