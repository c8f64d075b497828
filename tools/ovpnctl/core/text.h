/* SPDX-License-Identifier: MIT */
/* Values as text, and colour. */
#ifndef OVPNCTL_CORE_TEXT_H
#define OVPNCTL_CORE_TEXT_H

#include <time.h>

#include "core/ctl.h"

#define TEXT_BLANKS	" \t\r\n"

#define STYLE_BOLD	"1"
#define STYLE_RED	"1;31"
#define STYLE_GREEN	"1;32"
#define STYLE_YELLOW	"1;33"

/* Returned by value, so that several fit in one printf(). */
struct text {
	char s[96];
};

struct text text_ip(const struct ovpn_ip *ip);
struct text text_endpoint(const union ovpn_endpoint *endpoint);
/* "1.50 MiB" */
struct text text_bytes(uint64_t bytes);
/* "2 min 5 s" */
struct text text_duration(uint64_t seconds);
/* In UTC. Empty for 0. */
struct text text_time(time_t when, bool date_only);
const char *text_plural(uint64_t count);
const char *text_transport(const struct ovpn_peer_info *peer);

/* Writes 2 * @len digits and a NUL. */
void text_to_hex(const uint8_t *bytes, size_t len, char *hex);
/* False unless @hex is exactly @len bytes. */
bool text_from_hex(const char *hex, uint8_t *bytes, size_t len);
/* Skips the UTF-8 byte order mark, if there is one. */
char *text_skip_bom(char *text);
bool text_is_utf16(const char *text, size_t len);
/* Whether @text is UTF-8 without control characters. */
bool text_is_printable(const char *text);

ctl_printf(3) void text_styled(const struct ctl *ctl, const char *style,
			       const char *format, ...);

#endif /* OVPNCTL_CORE_TEXT_H */
