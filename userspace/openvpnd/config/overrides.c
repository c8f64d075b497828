// SPDX-License-Identifier: MIT
/* Holds back the reports about a line that a later line may override. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "config/args.h"
#include "config/overrides.h"

#define OVERRIDDEN " (a later line replaces this one)"

/* Options with setters of their own that store one value. */
#define SINGLE_OPTIONS \
	"auth comp-lzo compat-mode compress data-ciphers data-ciphers-fallback dev dev-type " \
	"dns-updown explicit-exit-notify fragment ifconfig inactive keepalive link-mtu " \
	"management mssfix ncp-ciphers nice ping ping-exit ping-restart reneg-sec resolv-retry " \
	"route-gateway script-security server server-ipv6 tls-version-max tls-version-min tun-mtu"

/* The options in each of these store the same value. */
static const char *const synonyms[] = {
	"comp-lzo compress",
	"data-ciphers ncp-ciphers",
	"connect-timeout server-poll-timeout",
	"ping-exit ping-restart",
};

struct held_report {
	struct held_report *prev, *next, *next_open;
	const struct option_spec *option;
	bool fatal;
	char text[];	/* has room for OVERRIDDEN */
};

bool option_overrides(const struct option_spec *option)
{
	return option->set == set_uint || option->set == set_u64 ||
	       text_index(SINGLE_OPTIONS, ' ', option->name) >= 0;
}

static bool store_same_value(const struct option_spec *a, const struct option_spec *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (text_index(synonyms[i], ' ', a->name) >= 0)
			return text_index(synonyms[i], ' ', b->name) >= 0;
	return a == b;
}

bool held_reports_add(struct held_reports *held, const struct option_spec *option, bool fatal,
		      const char *text)
{
	struct held_report *report = calloc(1, sizeof(*report) + strlen(text) + sizeof(OVERRIDDEN));

	if (!report)
		return false;
	report->option = option;
	report->fatal = fatal;
	memcpy(report->text, text, strlen(text) + 1);
	DL_APPEND(held->all, report);
	if (option)
		LL_PREPEND2(held->open, report, next_open);
	return true;
}

unsigned int held_reports_override(struct held_reports *held, const struct option_spec *option)
{
	unsigned int errors = 0;

	for (struct held_report **link = &held->open; *link;) {
		struct held_report *report = *link;

		if (!store_same_value(option, report->option)) {
			link = &report->next_open;
			continue;
		}
		*link = report->next_open;
		if (report->fatal)
			memcpy(strchr(report->text, '\0'), OVERRIDDEN, sizeof(OVERRIDDEN));
		else
			*report->text = '\0';
		errors += report->fatal;
		report->fatal = false;
	}
	return errors;
}

void held_reports_release(struct held_reports *held, config_report_fn report)
{
	struct held_report *item, *next;

	DL_FOREACH_SAFE(held->all, item, next) {
		if (*item->text)
			report(item->fatal, item->text);
		free(item);
	}
	*held = (struct held_reports){};
}
