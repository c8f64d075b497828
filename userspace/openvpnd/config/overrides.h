/* SPDX-License-Identifier: MIT */
/*
 * As in OpenVPN, the last line of an option counts, so a value that openvpnd refuses does no
 * harm if a later line replaces it. The reports about a config's lines therefore wait here
 * until all of it has been read.
 */
#ifndef OPENVPND_CONFIG_OVERRIDES_H
#define OPENVPND_CONFIG_OVERRIDES_H

#include "config/options.h"

/* Starts as all zeroes. */
struct held_reports {
	struct held_report *all;	/* in the order of their lines */
	struct held_report *open;	/* those that a later line may still override */
};

/* Whether a line of @option wholly replaces an earlier one, instead of adding to it. */
bool option_overrides(const struct option_spec *option);

/* @option is NULL if no later line can override this one. Returns false if out of memory. */
bool held_reports_add(struct held_reports *held, const struct option_spec *option, bool fatal,
		      const char *text);
/*
 * For a new line of @option: drops the warnings about the line that it replaces, and turns
 * that line's errors into warnings. Returns the number of those errors.
 */
unsigned int held_reports_override(struct held_reports *held, const struct option_spec *option);
/* Passes the reports on, and frees them. */
void held_reports_release(struct held_reports *held, config_report_fn report);

#endif
