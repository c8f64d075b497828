/* SPDX-License-Identifier: MIT */
/* Reads back what json.h builds. A missing or null member reads as zero. */
#ifndef LIBOVPN_JSON_READ_H
#define LIBOVPN_JSON_READ_H

#include "libovpn/json.h"

/* In these three, @object may be NULL. The string belongs to @object, and may be NULL. */
const char *ovpn_json_get_string(json_object *object, const char *key);
uint64_t ovpn_json_get_uint(json_object *object, const char *key);
bool ovpn_json_get_bool(json_object *object, const char *key);
union ovpn_endpoint ovpn_json_get_remote(json_object *object);

void ovpn_json_read_device(json_object *object, struct ovpn_device_info *dev);
void ovpn_json_read_peer(json_object *object, struct ovpn_peer_info *peer);
/* Returns false unless @object reports a deleted peer, a float or a worn key. */
bool ovpn_json_read_notification(json_object *object, struct ovpn_notification *ntf);

#endif /* LIBOVPN_JSON_READ_H */
