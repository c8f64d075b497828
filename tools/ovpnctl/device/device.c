// SPDX-License-Identifier: MIT
/* The commands `device add`, `device set` and `device del`. */
#include <errno.h>
#include <string.h>

#include "core/jsonout.h"
#include "device/commands.h"

static int apply_settings(struct ctl *ctl, const struct args *args)
{
	const struct ovpn_dev *dev = &ctl->link.dev;
	int err = 0;

	if (args_has(args, P_CLIENT_TO_CLIENT)) {
		err = ovpn_device_set_client_to_client(ctl->genl, dev,
						       args->of[P_CLIENT_TO_CLIENT].number);
		if (err)
			return ctl_genl_result(ctl, err);
	}

	if (args_has(args, P_MTU))
		err = ovpn_link_set_mtu(ctl->rtnl, dev, args->of[P_MTU].number);
	if (!err && args_has(args, P_STATE))
		err = ovpn_link_set_up(ctl->rtnl, dev,
				       args->of[P_STATE].number);
	for (size_t i = 0; !err && i < args->address_count; i++)
		err = ovpn_address_add(ctl->rtnl, dev->ifindex,
				       &args->addresses[i]);
	return ctl_rtnl_result(ctl, err);
}

int cmd_device_add(struct ctl *ctl, const struct args *args)
{
	const char *name = args->of[P_NEW_DEV].text;
	const struct ovpn_dev *dev = &ctl->link.dev;
	json_object *outcome;
	int err;

	ctl_set_action(ctl, "create %s", name);
	err = ctl_open(ctl, NULL);
	if (err)
		return err;

	err = ovpn_link_new(ctl->rtnl, name, args->of[P_MODE].number, 0,
			    &ctl->link);
	if (err == -EEXIST)
		return ctl_fail(ctl, err, "a device has this name already");
	if (err)
		return ctl_rtnl_result(ctl, err);

	err = apply_settings(ctl, args);
	if (!err && !args_has(args, P_STATE))
		err = ctl_rtnl_result(ctl, ovpn_link_set_up(ctl->rtnl, dev, true));
	if (err) {
		ovpn_link_del(ctl->rtnl, dev);
		return err;
	}

	if (ctl->json) {
		outcome = jsonout_outcome(true);
		ovpn_json_string(outcome, "name", ctl->link.name);
		ovpn_json_uint(outcome, "ifindex", dev->ifindex);
		jsonout_print_line(ctl, outcome);
	} else if (strcmp(name, ctl->link.name) != 0) {
		puts(ctl->link.name);
	}
	return 0;
}

int cmd_device_set(struct ctl *ctl, const struct args *args)
{
	ctl_set_action(ctl, "change %s", args->of[P_DEV].text);
	return ctl_open(ctl, args->of[P_DEV].text) ?: apply_settings(ctl, args);
}

int cmd_device_del(struct ctl *ctl, const struct args *args)
{
	ctl_set_action(ctl, "delete %s", args->of[P_DEV].text);
	return ctl_open(ctl, args->of[P_DEV].text) ?:
	       ctl_rtnl_result(ctl, ovpn_link_del(ctl->rtnl, &ctl->link.dev));
}
