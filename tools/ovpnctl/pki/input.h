/* SPDX-License-Identifier: MIT */
/* Pass phrases and certificate requests, from a file or from "-", standard input. */
#ifndef OVPNCTL_PKI_INPUT_H
#define OVPNCTL_PKI_INPUT_H

#include "pki/pki.h"

/* Builds of OpenVPN without PKCS#11 cut a longer one short. */
#define INPUT_PASSPHRASE_SIZE	128

/* On a terminal, it is asked for twice. */
int input_new_passphrase(struct ctl *ctl, const char *file,
			 char passphrase[INPUT_PASSPHRASE_SIZE]);
/* Asks if @file is NULL. */
int input_ca_passphrase(struct ctl *ctl, const char *file, char *passphrase, size_t size);
/* The public key of a request. Nothing else that the request asks for counts. */
int input_request(struct ctl *ctl, const char *file, EVP_PKEY **key);

#endif /* OVPNCTL_PKI_INPUT_H */
