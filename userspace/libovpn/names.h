/* SPDX-License-Identifier: MIT */
/*
 * Stable names for the values of the module's ABI, as `ethtool -S` prints them. A value
 * that a later module added is "unknown".
 */
#ifndef LIBOVPN_NAMES_H
#define LIBOVPN_NAMES_H

#include "libovpn/types.h"

/* "vpn_rx_bytes" */
const char *ovpn_traffic_name(unsigned int counter);
/* "rx_replay", which ethtool shows as "drop_rx_replay" */
const char *ovpn_drop_name(unsigned int drop);
/* "rx_ring_packets" */
const char *ovpn_event_name(unsigned int event);
/* "expired" */
const char *ovpn_del_reason_name(unsigned int reason);
/* "del-peer", for the command of a notification */
const char *ovpn_notification_name(unsigned int cmd);
/* "p2p" or "mp" */
const char *ovpn_mode_name(unsigned int mode);
/* "primary" or "secondary" */
const char *ovpn_key_slot_name(unsigned int slot);
/* "none", "lzo-stub", "stub" or "stub-v2" */
const char *ovpn_framing_name(unsigned int framing);

/* "AES-256-GCM", as OpenVPN spells it */
const char *ovpn_cipher_name(enum ovpn_cipher_alg cipher, uint32_t key_len);
/* Parses a cipher's name, ignoring case. Returns false if the module has no such cipher. */
bool ovpn_cipher_by_name(const char *name, enum ovpn_cipher_alg *cipher,
			 uint32_t *key_len);

#endif /* LIBOVPN_NAMES_H */
