/* SPDX-License-Identifier: MIT */
/* What the files of this directory share. */
#ifndef OPENVPND_CONFIG_PARSER_H
#define OPENVPND_CONFIG_PARSER_H

#include "config/options.h"

#define PARSER_MAX_OPTIONS 256

/* Where the text comes from, which decides what it may set. */
enum scope {
	SCOPE_MAIN,
	SCOPE_CONNECTION,
	SCOPE_CCD,
	SCOPE_PUSHED,
};

/* Where an option was last given. */
struct given {
	const struct option_spec *option;
	struct origin origin;
	unsigned int connections_above;
};

/* A "push", which is judged once the role is known. */
struct push_line {
	struct push_line *prev, *next;
	struct origin origin;
	const struct text_item *item;
};

struct parser {
	struct config *config;
	config_report_fn report;
	enum scope scope;
	bool again;				/* for a running daemon */
	unsigned int errors;
	bool out_of_memory;
	bool may_skip;				/* an error costs only this line */
	unsigned int skipped;

	struct origin at;
	const char *name;			/* that messages begin with */
	const struct option_spec *option;	/* that is being set */
	char *inline_text;			/* its block, if it is one */

	const char *first_file;
	unsigned int depth, files, connections;
	bool incomplete;			/* some text was not read */
	bool has_material;			/* all that is needed was */
	bool ignore_all_unknown;
	struct text_item *ignore_unknown;

	/* Arguments that only matter until parsing ends */
	bool pushes_framing;
	enum ovpn_framing pushed_framing;
	struct push_line *push_lines;
	bool no_pool, has_tls_groups;
	struct protocol forced_protocol;
	size_t fingerprint_room;

	unsigned int given_count;
	struct given given[PARSER_MAX_OPTIONS];
};

/*
 * config.c. The memory is zeroed, and is wiped and freed with the config. What
 * is @transient is also wiped by config_wipe_material().
 */
void *config_alloc(struct config *config, size_t size, bool transient);
/* One with every default. */
struct config *config_new(void);

/* parser.c */
void parser_error(struct parser *p, const char *format, ...) __printf(2, 3);
void parser_warn(struct parser *p, const char *format, ...) __printf(2, 3);
/*
 * For what will fail in use, though the daemon can run: an error for --check, and
 * otherwise a warning, so that it takes no server down.
 */
void parser_fail_check(struct parser *p, const char *format, ...) __printf(2, 3);
void *parser_alloc(struct parser *p, size_t size);
/* Copies @size bytes, and puts a NUL behind them. */
void *parser_copy(struct parser *p, const void *data, size_t size, bool transient);
char *parser_strdup(struct parser *p, const char *text);
void parser_append(struct parser *p, struct text_item **list, const char *text);
/* Applies a name and its arguments; an @optional name may be unknown. */
void parser_apply(struct parser *p, char *const *words, bool optional);
/* Whether @name was given. If so, the next message is about it. */
bool parser_given(struct parser *p, const char *name);
/* Complains if both were given. */
void parser_conflict(struct parser *p, const char *one, const char *other);

/* reader.c */
void parser_read_argv(struct parser *p, int argc, char *const *argv);
void parser_read_file(struct parser *p, const char *path);
/* The bytes of a file that an option names, as from textfile_read_raw(). */
char *parser_read_bytes(struct parser *p, const char *path, size_t *len,
			const char **problem);
/* Takes @text apart. Its lines end with LF, and the first comes after @above. */
void parser_read_text(struct parser *p, char *text, struct origin above);

/* What is left to do once every option has been read, in the file so named */
void parser_finish(struct parser *p);			/* validate.c */
void finish_server(struct parser *p);			/* server.c */
void finish_transport(struct parser *p);		/* endpoints.c */
void finish_connections(struct parser *p);
void check_host(struct parser *p);			/* host_checks.c */
void load_material(struct parser *p);			/* material.c */
void load_control_keys(struct parser *p, struct config *config);
void check_pushes(struct parser *p);			/* push_checks.c */

/* ccd.c */
void check_client_files(struct parser *p, const char *directory);
/* Whether a client must be refused if this line of its options has an error. */
bool line_decides_access(const char *line);

/*
 * user_access.c. Whether 'user' is sure to be denied @mode, as of access(), to
 * the @path that it will open after "chroot".
 */
bool user_is_denied(const struct config *config, const char *path, int mode);

/* server.c */
void expand_keepalive(struct parser *p);
void remove_pushes(struct config *config, const char *prefix);

/* args.c. Each reports what is wrong with an argument and returns false. */
bool arg_u64(struct parser *p, const char *text, uint64_t min, uint64_t max,
	     uint64_t *value);
bool arg_uint(struct parser *p, const char *text, unsigned int min,
	      unsigned int max, unsigned int *value);
/* A number, or the name of a service. */
bool arg_port(struct parser *p, const char *text, unsigned int min,
	      unsigned int *port);
bool arg_ip(struct parser *p, const char *text, int family, struct ovpn_ip *ip);
bool arg_netmask(struct parser *p, const char *text, unsigned int *len);
bool arg_ipv6_prefix(struct parser *p, const char *text,
		     unsigned int default_len, struct ip_prefix *prefix);
bool arg_protocol(struct parser *p, const char *text, struct protocol *protocol);
/* The position of @text in "one|two|three", or -1. Letter case is ignored. */
int choice_index(const char *text, const char *choices);
int arg_choice(struct parser *p, const char *text, const char *choices);
/* Whether @text could be looked up, and is not a mistyped address. */
bool is_host_name(const char *text);
/* Decodes the @len bytes of base64 in @text, and puts a NUL behind. */
bool decode_in_place(char *text, size_t *len);

struct line {
	char s[CONFIG_MAX_LINE + 1];
};

/* The words with a space between them, cut to fit. */
void join_args(struct line *line, char *const *args);
/* The member of the config that the current option names. */
void *option_member(const struct parser *p);

option_setter set_nothing, set_flag, set_uint, set_u64, set_string, set_word,
	set_choice, set_interface;

/* material.c. With no file, or "stdin", the second leaves it to be asked for. */
option_setter set_material, set_optional_material;

/* endpoints.c */
option_setter set_connection;

/* options_data.c */
void add_default_ciphers(struct parser *p);

#endif
