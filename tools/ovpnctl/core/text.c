// SPDX-License-Identifier: MIT
/* Converts addresses, amounts and keys to and from text, and prints in colour. */
#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#include "core/text.h"

static const char hex_digits[] = "0123456789abcdef";

struct text text_ip(const struct ovpn_ip *ip)
{
	struct text text = { "" };

	inet_ntop(ip->family, &ip->v6, text.s, sizeof(text.s));
	return text;
}

struct text text_endpoint(const union ovpn_endpoint *endpoint)
{
	bool v6 = endpoint->sa.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN + IF_NAMESIZE];
	struct text text = { "-" };

	/* Unlike inet_ntop(), this shows a link-local address's interface. */
	if (!getnameinfo(&endpoint->sa, ovpn_endpoint_len(endpoint), host,
			 sizeof(host), NULL, 0, NI_NUMERICHOST))
		snprintf(text.s, sizeof(text.s), v6 ? "[%s]:%u" : "%s:%u", host,
			 ntohs(endpoint->v4.sin_port));
	return text;
}

struct text text_bytes(uint64_t bytes)
{
	const char *unit = "KMGTPE";
	double scaled = (double)bytes / 1024;
	struct text text;

	for (; scaled >= 1024; unit++)
		scaled /= 1024;

	if (bytes < 1024)
		snprintf(text.s, sizeof(text.s), "%" PRIu64 " B", bytes);
	else
		snprintf(text.s, sizeof(text.s), "%.2f %ciB", scaled, *unit);
	return text;
}

struct text text_duration(uint64_t seconds)
{
	uint64_t minutes = seconds / 60, hours = minutes / 60;
	struct text text;

	if (hours)
		snprintf(text.s, sizeof(text.s),
			 "%" PRIu64 " h %" PRIu64 " min", hours, minutes % 60);
	else if (minutes)
		snprintf(text.s, sizeof(text.s),
			 "%" PRIu64 " min %" PRIu64 " s", minutes,
			 seconds % 60);
	else
		snprintf(text.s, sizeof(text.s), "%" PRIu64 " s", seconds);
	return text;
}

struct text text_time(time_t when, bool date_only)
{
	struct text text = { "" };
	struct tm parts;

	if (when && gmtime_r(&when, &parts))
		strftime(text.s, sizeof(text.s), date_only ? "%F" : "%FT%TZ", &parts);
	return text;
}

const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

const char *text_transport(const struct ovpn_peer_info *peer)
{
	return peer->transport == IPPROTO_TCP ? "tcp" : "udp";
}

void text_to_hex(const uint8_t *bytes, size_t len, char *hex)
{
	for (size_t i = 0; i < len; i++) {
		*hex++ = hex_digits[bytes[i] >> 4];
		*hex++ = hex_digits[bytes[i] & 15];
	}
	*hex = '\0';
}

bool text_from_hex(const char *hex, uint8_t *bytes, size_t len)
{
	if (strlen(hex) != 2 * len)
		return false;

	memset(bytes, 0, len);
	for (size_t i = 0; hex[i]; i++) {
		const char *digit =
			strchr(hex_digits, tolower((unsigned char)hex[i]));

		if (!digit)
			return false;
		bytes[i / 2] |= (digit - hex_digits) << (i % 2 ? 0 : 4);
	}
	return true;
}

char *text_skip_bom(char *text)
{
	return strncmp(text, "\xef\xbb\xbf", 3) ? text : text + 3;
}

bool text_is_printable(const char *text)
{
	char *clean = strdup(text);
	bool same;

	if (!clean)
		return false;
	text_sanitize(clean);
	same = !strcmp(clean, text);
	free(clean);
	return same;
}

bool text_is_utf16(const char *text, size_t len)
{
	return len >= 2 &&
	       (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2));
}

void text_styled(const struct ctl *ctl, const char *style, const char *format,
		 ...)
{
	va_list ap;

	if (ctl->color)
		printf("\033[%sm", style);
	va_start(ap, format);
	vprintf(format, ap);
	va_end(ap);
	if (ctl->color)
		fputs("\033[0m", stdout);
}
