// SPDX-License-Identifier: MIT
/* The command `disconnect`, and the names that it can be given. */
#include <errno.h>
#include <inttypes.h>

#include <utlist.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "daemon/commands.h"
#include "daemon/link.h"

/* The index of "username" in the choices of P_BY */
#define BY_USERNAME 1

static int disconnect_on(struct ctl *ctl, const struct args *args, struct daemon_link *link,
			 uint64_t *total)
{
	json_object *request = daemon_request("disconnect"), *result = NULL;
	const char *name = args->of[P_CONNECTED].text;
	uint64_t count;
	int err;

	ovpn_json_string(request, "name", name);
	ovpn_json_bool(request, "by_username", args->of[P_BY].number == BY_USERNAME);
	ovpn_json_bool(request, "halt",
		       args_has(args, P_RECONNECT) && !args->of[P_RECONNECT].number);
	err = daemon_ask(ctl, link, request, NULL, NULL, &result);
	count = ovpn_json_get_uint(result, "disconnected");
	json_object_put(result);

	if (count && !ctl->json)
		printf("Ended %" PRIu64 " connection%s of %s on %s\n", count, text_plural(count),
		       name, link->device.name);
	*total += count;
	return err;
}

int cmd_disconnect(struct ctl *ctl, const struct args *args)
{
	const char *name = args->of[P_CONNECTED].text;
	struct daemons daemons = {};
	struct daemon_link *link;
	uint64_t total = 0;
	int err;

	if (!text_is_printable(name))
		return ctl_usage(ctl, "NAME has a control character; give it as 'ovpnctl show' prints it");
	ctl_set_action(ctl, "disconnect %s", name);
	err = daemons_open_servers(ctl, &daemons, args->of[P_DEV].text);
	for (link = daemons.links; link && !err; link = link->next)
		err = disconnect_on(ctl, args, link, &total);
	daemons_close(&daemons);

	if (!err && !total)
		return ctl_fail(ctl, -ENOENT, "no connected client has this %s",
				args->of[P_BY].number == BY_USERNAME ? "username" : "common name");
	if (!err && ctl->json) {
		json_object *outcome = jsonout_outcome(true);

		ovpn_json_uint(outcome, "disconnected", total);
		jsonout_print_line(ctl, outcome);
	}
	return err;
}

static int print_name(json_object *item, void *unused __attribute__((unused)))
{
	const char *name = ovpn_json_get_string(item, "common_name");

	if (name)
		puts(name);
	return 0;
}

void print_connected_names(struct ctl *ctl)
{
	struct daemons daemons = {};
	struct daemon_link *link;

	daemons_find(&daemons, NULL);
	LL_FOREACH(daemons.links, link)
		if (link->is_server)
			daemon_ask(ctl, link, daemon_request("names"), print_name, NULL, NULL);
	daemons_close(&daemons);
}
