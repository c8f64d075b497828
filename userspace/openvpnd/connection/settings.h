/* SPDX-License-Identifier: MIT */
/* Derives the settings of a control channel session from the daemon's options. */
#ifndef OPENVPND_CONNECTION_SETTINGS_H
#define OPENVPND_CONNECTION_SETTINGS_H

#include "connection/connection.h"

/* What this end offers in cipher negotiation (NCP). */
struct ncp_offer settings_ncp_offer(const struct connection_ctx *ctx, const struct config *config,
				    bool tcp);

/* The caller frees @settings->peer_info. Returns false if out of memory. */
bool settings_make(struct proto_session_config *settings, const struct connection_ctx *ctx,
		   const struct config *config, bool tcp);

#endif
