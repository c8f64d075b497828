/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_CONFIG_PARSER_H
#define OPENVPND_CONFIG_PARSER_H

#include "config/config.h"
#include "util/macros.h"

#define PARSER_MAX_OPTIONS 256

enum option_flags {
	OPT_SERVER	= 1 << 0,	/* for a server only */
	OPT_CLIENT	= 1 << 1,	/* for a client only */
	OPT_ARGV	= 1 << 2,	/* for the command line only */
	OPT_PUSHED	= 1 << 3,	/* a server may push it */
	OPT_ROUTE	= 1 << 4,	/* ...unless route-nopull is set */
	OPT_INLINE	= 1 << 5,	/* may be a <block> */
};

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
	/* For setters that serve several options. */
	size_t member;
	uint64_t min, max;
};

enum verdict {
	VERDICT_HARMLESS,
	VERDICT_REFUSED,
	VERDICT_LEAKS,		/* refused even when pushed */
};

/* Options of OpenVPN that are not in our table. */
struct other_options {
	enum verdict verdict;
	const char *names;	/* with spaces between them */
	const char *remedy;
};

struct parser {
	struct config *config;
	config_report_fn report;
	unsigned int errors;
	bool pushed;

	struct origin at;
	const char *name;			/* that messages begin with */
	const struct option_spec *option;	/* that is being set */
	char *inline_text;			/* its block, if it is one */

	const char *first_file;
	unsigned int depth, files;
	bool incomplete;			/* some text was not read */
	bool ignore_all_unknown;
	struct text_item *ignore_unknown;
	bool pushes_framing;
	enum ovpn_framing pushed_framing;

	/* Where each option of the table was last given. */
	struct origin seen[PARSER_MAX_OPTIONS];
};

/* options.c, other_options.c */
extern const struct option_spec option_table[];
const struct option_spec *option_find(const char *name);
const struct other_options *other_options_find(const char *name);

/* config.c. The memory is zeroed, and is wiped and freed with the config. */
void *config_alloc(struct config *config, size_t size);

/* parser.c */
void parser_error(struct parser *p, const char *format, ...) __printf(2, 3);
void parser_warn(struct parser *p, const char *format, ...) __printf(2, 3);
void *parser_alloc(struct parser *p, size_t size);
char *parser_strdup(struct parser *p, const char *text);
void parser_append(struct parser *p, struct text_item **list, const char *text);
/* Applies a name and its arguments; an @optional name may be unknown. */
void parser_apply(struct parser *p, char *const *words, bool optional);
/* Whether @name was given. If so, the next message is about it. */
bool parser_given(struct parser *p, const char *name);

/* reader.c, validate.c, server.c */
void parser_read_argv(struct parser *p, int argc, char *const *argv);
void parser_read_file(struct parser *p, const char *path);
void parser_finish(struct parser *p);
void parser_finish_server(struct parser *p);

/* args.c. Each reports what is wrong with an argument and returns false. */
bool arg_uint(struct parser *p, const char *text, unsigned int min,
	      unsigned int max, unsigned int *value);
bool arg_ip(struct parser *p, const char *text, int family, struct ovpn_ip *ip);
bool arg_netmask(struct parser *p, const char *text, unsigned int *len);
bool arg_ipv6_prefix(struct parser *p, const char *text,
		     unsigned int default_len, struct ip_prefix *prefix);
/* The position of @text in "one|two|three", or -1. */
int arg_choice(struct parser *p, const char *text, const char *choices);
/* The member of the config that the current option names. */
void *option_member(const struct parser *p);

option_setter set_nothing, set_flag, set_uint, set_u64, set_string, set_word;

/* set_process.c */
option_setter set_config, set_cd, set_log, set_log_append, set_setenv,
	set_ignore_unknown;

/* set_transport.c */
option_setter set_proto, set_port, set_bind, set_remote, set_interface,
	set_resolv_retry, set_connect_retry, set_keepalive, set_exit_notify;

/* set_tunnel.c */
option_setter set_dev_type, set_mssfix, set_topology, set_ifconfig,
	set_ifconfig_ipv6, set_route, set_route_ipv6, set_route_gateway,
	set_server, set_server_ipv6, set_push, set_pull_filter;

/* set_crypto.c */
option_setter set_material, set_dh, set_tls_auth, set_key_direction, set_auth,
	set_remote_cert_tls, set_tls_version_min, set_tls_version_max,
	set_reneg_sec, set_data_ciphers, set_comp_lzo, set_compress,
	set_replay_window;
void add_default_ciphers(struct parser *p);

#endif
