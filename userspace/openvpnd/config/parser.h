/* SPDX-License-Identifier: MIT */
/*
 * The parser's state, and how setters and checks report errors and allocate memory.
 *
 * reader.c splits files and the command line into options. parser.c looks each option up
 * and calls its setter in options_TOPIC.c. validate.c then checks the options against each
 * other.
 */
#ifndef OPENVPND_CONFIG_PARSER_H
#define OPENVPND_CONFIG_PARSER_H

#include "config/options.h"

#define PARSER_MAX_OPTIONS 256

/* Where the text comes from, which decides what it may set. */
enum scope {
	SCOPE_MAIN,		/* the command line and its files */
	SCOPE_CONNECTION,	/* a <connection> block */
	SCOPE_CCD,		/* the options for one client of a server */
	SCOPE_PUSHED,		/* a server's PUSH_REPLY */
};

/* Where an option was last given. */
struct given_option {
	const struct option_spec *option;
	struct origin origin;
	unsigned int connections_before;	/* how many <connection> blocks precede it */
};

/* A "push" line, kept for check_pushes(), which runs once the role is known. */
struct push_line {
	struct push_line *prev, *next;
	struct origin origin;
	const struct text_item *item;
};

struct parser {
	struct config *config;
	config_report_fn report;
	enum scope scope;
	bool reloading;	/* called by config_parse_again() */
	unsigned int errors;
	bool out_of_memory;
	bool may_skip;	/* an error only skips the current line */
	unsigned int skipped;

	struct origin at;			/* the file and line that messages name */
	const char *name;			/* the option that messages name */
	const struct option_spec *option;	/* the option being set */
	const struct option_spec *setting;	/* the innermost option whose setter runs */
	bool may_be_overridden;			/* a later line can replace the current one */
	struct held_reports *held;		/* where reports wait, or NULL */
	char *inline_text;			/* the text of its inline block, or NULL */

	const char *first_file;
	unsigned int depth, files, connections;
	bool incomplete;			/* some text was not read */
	bool has_material;			/* all key material was read */
	bool ignore_all_unknown;		/* "setenv FORWARD_COMPATIBLE 1" */
	struct text_item *ignore_unknown;	/* "ignore-unknown-option" */

	/* Arguments that only matter until parsing ends */
	bool pushes_framing;			/* a "push" has "comp-lzo" or "compress" */
	enum ovpn_framing pushed_framing;
	struct push_line *push_lines;
	bool no_pool, has_tls_groups;
	struct protocol forced_protocol;	/* "proto-force" */
	size_t fingerprint_capacity;

	unsigned int given_count;
	struct given_option given[PARSER_MAX_OPTIONS];
};

/*
 * Returns zeroed memory, which is wiped and freed with @config. With @wipe_early,
 * config_wipe_material() wipes it too.
 */
void *config_alloc(struct config *config, size_t size, bool wipe_early);
/* Returns a config in which every option has its default. */
struct config *config_new(void);

/* Messages begin with p->at and p->name. */
void parser_error(struct parser *p, const char *format, ...) __printf(2, 3);
void parser_warn(struct parser *p, const char *format, ...) __printf(2, 3);
/*
 * For a problem that lets the daemon start but will fail later. It is an error for --check
 * and otherwise a warning, so that it does not keep a server from starting.
 */
void parser_check_error(struct parser *p, const char *format, ...) __printf(2, 3);
void *parser_alloc(struct parser *p, size_t size);
/* Copies @size bytes into the config's memory, and appends a NUL. */
void *parser_copy(struct parser *p, const void *data, size_t size, bool wipe_early);
char *parser_strdup(struct parser *p, const char *text);
void parser_append(struct parser *p, struct text_item **list, const char *text);
/* Applies the option words[0] to its arguments. With @optional, an unknown name only warns. */
void parser_apply(struct parser *p, char *const *words, bool optional);
/*
 * Whether the option @name was given. If so, it also points p->at and p->name at that
 * option, so that the next message names it.
 */
bool parser_given(struct parser *p, const char *name);
/* Reports an error if the options @one and @other were both given. */
void parser_conflict(struct parser *p, const char *one, const char *other);

/* Reading the command line and files, in reader.c */
void parser_read_argv(struct parser *p, int argc, char *const *argv);
void parser_read_file(struct parser *p, const char *path);
/* The bytes of a file that an option names, as from textfile_read_raw(). */
char *parser_read_bytes(struct parser *p, const char *path, size_t *len,
			const char **problem);
/* Parses @text, and modifies it. Its lines end with LF, and are numbered on from @start. */
void parser_read_text(struct parser *p, char *text, struct origin start);

#endif
