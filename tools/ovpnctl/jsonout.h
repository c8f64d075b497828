/* SPDX-License-Identifier: MIT */
/* The JSON shapes of Documentation/ovpnctl.rst. */
#ifndef OVPNCTL_JSONOUT_H
#define OVPNCTL_JSONOUT_H

#include <json-c/json.h>

#include "ctl.h"

/* A NULL or empty @text is null. */
void jsonout_string(json_object *object, const char *key, const char *text);
void jsonout_uint(json_object *object, const char *key, uint64_t value);
void jsonout_bool(json_object *object, const char *key, bool value);

/* {"ok": @ok} */
json_object *jsonout_outcome(bool ok);
json_object *jsonout_device(const struct ovpn_device_info *dev, bool up);
json_object *jsonout_peer(const struct ovpn_peer_info *peer);
json_object *jsonout_notice(const struct ovpn_notice *notice,
			    const char *device);

/* Each of these prints @object and releases it. */
void jsonout_print(json_object *object);
void jsonout_print_line(struct ctl *ctl, json_object *object);
/*
 * Leaves @object open inside a last member, the array @key, so that 65,536
 * peers need not be one tree. "]}" closes it.
 */
void jsonout_print_open(json_object *object, const char *key);

#endif /* OVPNCTL_JSONOUT_H */
