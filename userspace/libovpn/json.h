/* SPDX-License-Identifier: MIT */
/* Devices and peers in the JSON shapes of Documentation/ovpnctl.rst. */
#ifndef LIBOVPN_JSON_H
#define LIBOVPN_JSON_H

#include <json-c/json.h>

#include "libovpn/genl.h"

json_object *ovpn_json_device(const struct ovpn_device_info *dev, bool up);
json_object *ovpn_json_peer(const struct ovpn_peer_info *peer);
/* Without the bytes of a control packet. @device is its device's name, or NULL. */
json_object *ovpn_json_notification(const struct ovpn_notification *ntf, const char *device);
const char *ovpn_key_cipher_name(const struct ovpn_key_info *key);

/*
 * Each of these functions adds members to @object. A NULL or empty string, or an address
 * of family AF_UNSPEC, becomes null.
 */
void ovpn_json_string(json_object *object, const char *key, const char *text);
void ovpn_json_uint(json_object *object, const char *key, uint64_t value);
void ovpn_json_bool(json_object *object, const char *key, bool value);
void ovpn_json_ip(json_object *object, const char *key, struct ovpn_ip ip);
void ovpn_json_remote(json_object *object, const union ovpn_endpoint *remote);
void ovpn_json_counters(json_object *object, const struct ovpn_counters *counters);

#endif /* LIBOVPN_JSON_H */
