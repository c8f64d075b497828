/* SPDX-License-Identifier: MIT */
/*
 * Parsers for the common types of argument, and the setters that options share. A
 * failing arg_*() function reports the error and returns false or -1.
 */
#ifndef OPENVPND_CONFIG_ARGS_H
#define OPENVPND_CONFIG_ARGS_H

#include "config/parser.h"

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
/* Whether @text has the form of a host name, and is not a mistyped address. */
bool is_host_name(const char *text);
/* Decodes the *@len bytes of base64 in @text, appends a NUL and updates *@len. */
bool decode_in_place(char *text, size_t *len);

struct line_buf {
	char s[CONFIG_MAX_LINE + 1];
};

/* Joins @args with spaces, and truncates the result to fit. */
void join_args(struct line_buf *line, char *const *args);
/* The member of the config that the current option names. */
void *option_member(const struct parser *p);

option_setter set_nothing, set_flag, set_uint, set_u64, set_string, check_choice,
	set_choice, set_interface, set_words;

#endif
