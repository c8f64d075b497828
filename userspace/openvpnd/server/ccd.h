/* SPDX-License-Identifier: MIT */
/*
 * Builds a client's own config: the server's, then its client-config-dir file, then the
 * options from client-connect and from the management interface's client-auth.
 */
#ifndef OPENVPND_SERVER_CCD_H
#define OPENVPND_SERVER_CCD_H

#include "util/sequence.h"

/*
 * A step: makes instance->config from the server's config and the client's file. For an
 * admitted client it also does the work of ccd_apply_hook_and_mgmt_lines().
 */
enum step_result ccd_read(void *owner);
/* A step: adds the options from client-connect and from client-auth. */
enum step_result ccd_apply_hook_and_mgmt_lines(void *owner);

#endif
