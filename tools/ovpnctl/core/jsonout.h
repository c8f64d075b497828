/* SPDX-License-Identifier: MIT */
/* The JSON shapes of Documentation/ovpnctl.rst. */
#ifndef OVPNCTL_CORE_JSONOUT_H
#define OVPNCTL_CORE_JSONOUT_H

#include "libovpn/json.h"

#include "core/ctl.h"

/* {"ok": @ok} */
json_object *jsonout_outcome(bool ok);
json_object *jsonout_notification(const struct ovpn_notification *notice,
				  const char *device);

/* Every jsonout_print*() function releases @object. */
void jsonout_print(json_object *object);
void jsonout_print_line(struct ctl *ctl, json_object *object);
/*
 * Leaves @object open inside a last member, the array @key, so that 65,536
 * peers need not be one tree. "]}" closes it.
 */
void jsonout_print_open(json_object *object, const char *key);

#endif /* OVPNCTL_CORE_JSONOUT_H */
