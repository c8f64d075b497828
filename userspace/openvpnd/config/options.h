/* SPDX-License-Identifier: MIT */
/* The table of options. Each options_TOPIC.c holds one group of options and their setters. */
#ifndef OPENVPND_CONFIG_OPTIONS_H
#define OPENVPND_CONFIG_OPTIONS_H

#include "common/macros.h"
#include "config/config.h"

enum option_flags {
	OPT_SERVER	= 1 << 0,	/* for a server only */
	OPT_CLIENT	= 1 << 1,	/* not for a server */
	OPT_ARGV	= 1 << 2,	/* for the command line only */
	OPT_INLINE	= 1 << 3,	/* may be a <block> */
	OPT_PUSHED	= 1 << 4,	/* a server may push it */
	OPT_ROUTE	= 1 << 5,	/* not pulled with "route-nopull" */
	OPT_CCD		= 1 << 6,	/* may be set for one client */
	OPT_CCD_ONLY	= 1 << 7,	/* may be set only for one client */
	OPT_CONNECTION	= 1 << 8,	/* allowed in a <connection> block */
	OPT_INHERITED	= 1 << 9,	/* a default for later <connection> blocks */
	OPT_ACCESS	= 1 << 10,	/* controls access, so is never ignored */
	OPT_ROLE_WARN	= 1 << 11,	/* in the wrong role, only a warning */
};

#define OPT_PER_CLIENT		(OPT_SERVER | OPT_CCD | OPT_CCD_ONLY)
#define OPT_PER_REMOTE		(OPT_CONNECTION | OPT_INHERITED)
#define OPT_PUSHED_ROUTE	(OPT_PUSHED | OPT_ROUTE)

struct parser;

/* @args ends with NULL, and has as many words as the usage allows. */
typedef void option_setter(struct parser *p, char *const *args);

struct option_spec {
	const char *name;
	/* A word for each argument: [optional], or with ... for any number. */
	const char *usage;
	unsigned int flags;
	option_setter *set;
	const char *help;
	/* For setters that serve several options: an offset in struct config, and a range. */
	size_t member;
	uint64_t min, max;
};

#define OPTION(name_, usage_, flags_, help_, ...) \
	{ .name = (name_), .usage = (usage_), .flags = (flags_), \
	  .help = (help_), .set = __VA_ARGS__ }

/* Fails to compile if @name is of another type than its setter writes. */
#define MEMBER(type, name) \
	.member = _Generic(((struct config *)0)->name, \
			   typeof(type) : offsetof(struct config, name))

#define FLAG(name)		set_flag, MEMBER(bool, name)
#define STRING(setter, name)	setter, MEMBER(const char *, name)
#define MATERIAL_BY(setter, name) setter, MEMBER(struct material, name)
#define UINT(name, min_, max_) \
	set_uint, MEMBER(unsigned int, name), .min = (min_), .max = (max_)
#define U64(name)		set_u64, MEMBER(uint64_t, name), .max = INT64_MAX
/* For an enum member. The option's usage must list the choices in the order of the enum. */
#define CHOICE(name)		set_choice, MEMBER(unsigned int, name)

struct option_group {
	const char *title;
	const struct option_spec *options;	/* ends with a NULL name */
};

extern const struct option_spec process_options[], transport_options[],
	device_options[], route_options[], dns_options[], hook_options[],
	key_options[],
	identity_options[], control_options[], data_options[], server_options[],
	firewall_options[], client_options[], proxy_options[], manage_options[];

/* Ends with a NULL title. */
extern const struct option_group option_groups[];

#define for_each_option(o) \
	for (const struct option_group *g_ = option_groups; g_->title; g_++) \
		for (const struct option_spec *(o) = g_->options; (o)->name; (o)++)

enum unimplemented_action {
	UNIMPL_ACCEPT,	/* silently: there is nothing to change */
	UNIMPL_IGNORE,	/* with a warning */
	UNIMPL_REFUSE,	/* with an error */
};

/* Options that OpenVPN has and openvpnd does not implement, with one action and reason. */
struct unimplemented_options {
	enum unimplemented_action action;
	const char *names;	/* with spaces between them */
	const char *reason;	/* with what to use instead */
};

/* Ends with an entry whose @names is NULL. */
extern const struct unimplemented_options unimplemented_options[];

const struct option_spec *option_find(const char *name);
const struct unimplemented_options *unimplemented_find(const char *name);

/* The known option that @typo most likely stands for; empty if none is near. */
struct option_name {
	char s[48];
} option_nearest(const char *typo);

/* Completes the ciphers, and checks the options of the data channel against each other. */
void finish_data_options(struct parser *p);
/* Sets the MTU from "link-mtu", once the ciphers and the digest are final. */
void apply_link_mtu(struct config *config);
void finish_firewall_options(struct parser *p);

/* Writes @text as lines of at most 79 columns, each after @indent. */
void print_wrapped(FILE *out, const char *indent, const char *text);

#endif
