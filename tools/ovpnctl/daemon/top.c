// SPDX-License-Identifier: MIT
/* The command `top`. Names come last in a line, because their width on screen is not known. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/text.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "daemon/activity.h"
#include "daemon/commands.h"

#define DEFAULT_INTERVAL	2
#define FIRST_INTERVAL_MS	1000
#define DEFAULT_ROWS		20
#define DEPARTURE_ROWS		5
/* The summary, two titles, the blank line before each, and the line of the cursor */
#define FIXED_ROWS		6

/* Lines are cut at the screen's edge while it is drawn, so that they keep their number. */
#define SCREEN_BEGIN	"\033[H\033[J\033[?7l"
#define SCREEN_END	"\033[?7h"

struct view {
	struct ctl *ctl;
	bool on_screen;		/* each frame replaces the one before */
	size_t rows;		/* 0 to fill the screen */
};

static struct text rate_text(uint64_t bytes_per_second)
{
	double bits = (double)bytes_per_second * 8;
	const char *unit = " kMGT";
	struct text text;

	for (; bits >= 999.95 && unit[1]; unit++)
		bits /= 1000;
	snprintf(text.s, sizeof(text.s), *unit == ' ' ? "%.0f" : "%.1f%c", bits, *unit);
	return text;
}

static struct text clock_text(time_t time)
{
	struct text text = { "" };
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(text.s, sizeof(text.s), "%T", &local);
	return text;
}

static struct text stay_text(int64_t since, int64_t until)
{
	int64_t seconds = MAX(until - since, 0), days = seconds / 86400;
	struct text text;

	if (days)
		snprintf(text.s, sizeof(text.s), "%" PRId64 "d %dh", days,
			 (int)(seconds / 3600 % 24));
	else
		snprintf(text.s, sizeof(text.s), "%d:%02d:%02d", (int)(seconds / 3600),
			 (int)(seconds / 60 % 60), (int)(seconds % 60));
	return text;
}

/* The cut to its column may split a character. */
static struct text version_text(json_object *client)
{
	struct text text;

	snprintf(text.s, 15, "%s %s", ovpn_json_get_string(client, "version") ?: "-",
		 ovpn_json_get_string(client, "platform") ?: "");
	text_sanitize(text.s);
	return text;
}

static void print_name(const struct activity *activity, json_object *client, const char *device)
{
	const char *common_name = ovpn_json_get_string(client, "common_name");
	const char *username = ovpn_json_get_string(client, "username");

	fputs(common_name ?: "-", stdout);
	if (username && !text_equal(username, common_name))
		printf(" (%s)", username);
	if (activity->daemons > 1)
		printf(" on %s", device);
}

static void print_client(const struct activity *activity, const struct client_activity *client)
{
	json_object *item = json_tokener_parse(client->json);

	printf("%7s %7s %6" PRIu64 " %8s  %-15s %-14s ", rate_text(client->rx_rate).s,
	       rate_text(client->tx_rate).s, client->drops, stay_text(client->since, time(NULL)).s,
	       ovpn_json_get_string(item, "vpn4") ?: ovpn_json_get_string(item, "vpn6") ?: "-",
	       version_text(item).s);
	print_name(activity, item, client->device);
	putchar('\n');
	json_object_put(item);
}

static void print_departure(const struct activity *activity, json_object *item)
{
	int64_t left = (int64_t)ovpn_json_get_uint(item, "left");

	printf("%8s %8s  ", clock_text(left).s,
	       stay_text((int64_t)ovpn_json_get_uint(item, "connected_since"), left).s);
	print_name(activity, item, ovpn_json_get_string(item, "device"));
	printf(": %s\n", ovpn_json_get_string(item, "reason") ?: "-");
}

static struct client_activity sum_rates(const struct activity *activity)
{
	struct client_activity sum = {};

	for (size_t i = 0; i < activity->count; i++) {
		sum.rx_rate += activity->clients[i].rx_rate;
		sum.tx_rate += activity->clients[i].tx_rate;
		sum.new_drops += activity->clients[i].new_drops;
	}
	return sum;
}

static size_t client_rows(const struct view *view, size_t departures)
{
	struct winsize size;

	if (view->rows)
		return view->rows;
	if (!view->on_screen || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row)
		return DEFAULT_ROWS;
	return MAX(size.ws_row - FIXED_ROWS - (int)departures, 1);
}

static void print_text(const struct view *view, const struct activity *activity)
{
	size_t departures = MIN(json_object_array_length(activity->departures), DEPARTURE_ROWS);
	size_t rows = client_rows(view, departures);
	struct client_activity sum = sum_rates(activity);

	printf("%s%s  %zu connected; bit/s: %s in, %s out; %" PRIu64 " new drop%s\n\n",
	       view->on_screen ? SCREEN_BEGIN : "", clock_text(time(NULL)).s, activity->count,
	       rate_text(sum.rx_rate).s, rate_text(sum.tx_rate).s, sum.new_drops,
	       text_plural(sum.new_drops));
	text_styled(view->ctl, STYLE_BOLD, "%7s %7s %6s %8s  %-15s %-14s %s", "IN", "OUT", "DROPS",
		    "TIME", "ADDRESS", "VERSION", "NAME");
	putchar('\n');
	for (size_t i = 0; i < MIN(rows, activity->count); i++)
		print_client(activity, &activity->clients[i]);

	if (departures) {
		putchar('\n');
		text_styled(view->ctl, STYLE_BOLD, "%8s %8s  %s", "LEFT", "AFTER", "NAME: REASON");
		putchar('\n');
	}
	for (size_t i = 0; i < departures; i++)
		print_departure(activity, json_object_array_get_idx(activity->departures, i));
	fputs(view->on_screen ? SCREEN_END : "\n", stdout);
}

static void add_rates(json_object *object, const struct client_activity *client)
{
	ovpn_json_uint(object, "rx_bytes_per_second", client->rx_rate);
	ovpn_json_uint(object, "tx_bytes_per_second", client->tx_rate);
	ovpn_json_uint(object, "new_drops", client->new_drops);
}

static void print_json(const struct view *view, const struct activity *activity)
{
	struct client_activity sum = sum_rates(activity);
	json_object *frame = json_object_new_object();

	ovpn_json_uint(frame, "time", time(NULL));
	ovpn_json_uint(frame, "connected", activity->count);
	add_rates(frame, &sum);
	json_object_object_add(frame, "departures", json_object_get(activity->departures));
	jsonout_print_open(frame, "clients");
	for (size_t i = 0; i < MIN(client_rows(view, 0), activity->count); i++) {
		const struct client_activity *client = &activity->clients[i];
		json_object *item = json_tokener_parse(client->json);

		ovpn_json_string(item, "device", client->device);
		add_rates(item, client);
		if (i)
			putchar(',');
		jsonout_print(item);
	}
	puts("]}");
}

/* The daemons are looked for each time, so that the view outlasts a restart. */
static int sample(struct ctl *ctl, const char *device, bool first, struct activity *activity)
{
	struct daemons daemons = {};
	int err = daemons_open(ctl, &daemons, device) ?: activity_sample(ctl, &daemons, activity);

	daemons_close(&daemons);
	if (first || (err != -ESRCH && err != -ENODEV && err != -ECONNRESET && err != -ESHUTDOWN))
		return err;
	activity_free(activity);
	return activity_sample(ctl, &daemons, activity);
}

static void sleep_until(int64_t ms)
{
	int64_t left;

	while ((left = ms - ctl_now()) > 0)
		poll(NULL, 0, (int)left);
}

int cmd_top(struct ctl *ctl, const struct args *args)
{
	int64_t interval_ms = (int64_t)(args->of[P_INTERVAL].number ?: DEFAULT_INTERVAL) * 1000;
	const char *device = args->of[P_DEV].text;
	uint64_t count = args->of[P_COUNT].number;
	struct activity before = {}, now = {};
	const struct view view = {
		.ctl = ctl,
		.on_screen = !ctl->json && count != 1 && isatty(STDOUT_FILENO) &&
			     !text_equal(getenv("TERM"), "dumb"),
		.rows = args->of[P_ROWS].number,
	};
	int err;

	/* One write for each frame: no flicker, and Ctrl-C does not come between its two ends. */
	if (view.on_screen)
		setvbuf(stdout, NULL, _IOFBF, 1 << 16);
	ctl_set_action(ctl, "watch the clients");
	err = sample(ctl, device, true, &before);
	for (uint64_t frame = 0; !err && (!count || frame < count) && !fflush(stdout); frame++) {
		int64_t wait_ms = !frame && view.on_screen ? FIRST_INTERVAL_MS : interval_ms;

		/* However long a sample takes, the daemon gets a rest and the rates a time base. */
		sleep_until(MAX(before.started_ms + wait_ms, ctl_now() + wait_ms / 2));
		err = sample(ctl, device, false, &now);
		if (err)
			break;
		activity_compare(&now, &before);
		if (ctl->json)
			print_json(&view, &now);
		else
			print_text(&view, &now);
		ctl->printed = true;
		activity_free(&before);
		before = now;
		now = (struct activity){};
	}
	activity_free(&before);
	activity_free(&now);
	return err;
}
