// SPDX-License-Identifier: MIT
/* The commands `drain` and `undrain`. */
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include <utlist.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "daemon/commands.h"
#include "daemon/link.h"

#define DEFAULT_RATE	100
#define POLL_US		200000

/* Summed over the servers. */
struct progress {
	uint64_t moved, remaining;
	bool keeps_logins;
};

static void print_start(const struct ctl *ctl, const struct daemon_link *link, json_object *state)
{
	uint64_t remaining = ovpn_json_get_uint(state, "remaining");
	uint64_t rate = ovpn_json_get_uint(state, "rate");

	if (ctl->json)
		return;
	printf("%s takes no new clients; ", link->device.name);
	if (rate)
		printf("moving %" PRIu64 ", %" PRIu64 " a second\n", remaining, rate);
	else
		printf("%" PRIu64 " may stay\n", remaining);
	fflush(stdout);
	if (rate && remaining && !ovpn_json_get_bool(state, "keeps_logins"))
		fprintf(stderr, "ovpnctl: warning: the clients of %s must log in again, as it lacks auth-gen-token or auth-gen-token-secret\n",
			link->device.name);
}

static int start_all(struct ctl *ctl, const struct daemons *daemons, uint64_t rate)
{
	struct daemon_link *link;

	LL_FOREACH(daemons->links, link) {
		json_object *request = daemon_request("drain"), *state;
		int err;

		ovpn_json_uint(request, "rate", rate);
		err = daemon_ask(ctl, link, request, NULL, NULL, &state);
		if (err)
			return err;
		print_start(ctl, link, state);
		json_object_put(state);
	}
	return 0;
}

static int read_progress(struct ctl *ctl, const struct daemons *daemons, struct progress *progress)
{
	struct daemon_link *link;

	*progress = (struct progress){ .keeps_logins = true };
	LL_FOREACH(daemons->links, link) {
		json_object *state;
		int err = daemon_ask(ctl, link, daemon_request("drain-state"), NULL, NULL, &state);
		bool draining;

		if (err)
			return err;
		draining = ovpn_json_get_bool(state, "draining");
		progress->moved += ovpn_json_get_uint(state, "moved");
		progress->remaining += ovpn_json_get_uint(state, "remaining");
		progress->keeps_logins &= ovpn_json_get_bool(state, "keeps_logins");
		json_object_put(state);
		if (!draining)
			return ctl_fail(ctl, -ECANCELED, "'ovpnctl undrain' was run on %s",
					link->device.name);
	}
	return 0;
}

/* @limit_ms is 0 to look only once, or negative for no limit. */
static int await_empty(struct ctl *ctl, const struct daemons *daemons, int64_t limit_ms,
		       struct progress *progress)
{
	int64_t deadline = ctl_now() + limit_ms;
	int err;

	while (!(err = read_progress(ctl, daemons, progress)) && progress->remaining && limit_ms) {
		if (limit_ms > 0 && ctl_now() >= deadline)
			return ctl_fail(ctl, -ETIMEDOUT,
					"%" PRIu64 " client%s left after the wait; draining goes on",
					progress->remaining, progress->remaining == 1 ? " is" : "s are");
		usleep(POLL_US);
	}
	return err;
}

static void print_outcome(struct ctl *ctl, const struct progress *progress)
{
	if (ctl->json) {
		json_object *outcome = jsonout_outcome(true);

		ovpn_json_uint(outcome, "moved", progress->moved);
		ovpn_json_uint(outcome, "remaining", progress->remaining);
		ovpn_json_bool(outcome, "keeps_logins", progress->keeps_logins);
		jsonout_print_line(ctl, outcome);
	} else if (!progress->remaining) {
		printf("Drained: %" PRIu64 " client%s moved\n", progress->moved,
		       text_plural(progress->moved));
	}
}

int cmd_drain(struct ctl *ctl, const struct args *args)
{
	uint64_t rate = args_has(args, P_RATE) ? args->of[P_RATE].number : DEFAULT_RATE;
	int64_t limit_ms = rate ? -1 : 0;
	struct daemons daemons = {};
	struct progress progress;
	int err;

	if (args_has(args, P_DRAIN_WAIT))
		limit_ms = (int64_t)args->of[P_DRAIN_WAIT].number * 1000;
	ctl_set_action(ctl, "drain");
	err = daemons_open_servers(ctl, &daemons, args->of[P_DEV].text) ?:
	      start_all(ctl, &daemons, rate) ?:
	      await_empty(ctl, &daemons, limit_ms, &progress);
	daemons_close(&daemons);
	if (!err)
		print_outcome(ctl, &progress);
	return err;
}

int cmd_undrain(struct ctl *ctl, const struct args *args)
{
	struct daemons daemons = {};
	int err;

	ctl_set_action(ctl, "stop draining");
	err = daemons_open_servers(ctl, &daemons, args->of[P_DEV].text);
	for (struct daemon_link *link = daemons.links; link && !err; link = link->next) {
		err = daemon_ask(ctl, link, daemon_request("undrain"), NULL, NULL, NULL);
		if (!err && !ctl->json)
			printf("%s takes new clients\n", link->device.name);
	}
	daemons_close(&daemons);
	return err;
}
