// SPDX-License-Identifier: MIT
/* Writes an HTTP CONNECT request, and parses the head of the proxy's response. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/proxy_private.h"

#define HTTP_PREFIX		"HTTP/"
#define STATUS_NEEDS_LOGIN	407
/* Meant for web servers, but tinyproxy answers a wrong password with it. */
#define STATUS_UNAUTHORIZED	401

/* The value of the header @line if it has the @name, or else NULL. */
static const char *header_value(const char *line, const char *name)
{
	size_t len = strlen(name);

	return !strncasecmp(line, name, len) && line[len] == ':' ? line + len + 1 : NULL;
}

static char *next_line(char **rest)
{
	char *line = strsep(rest, "\n");

	if (line)
		line[strcspn(line, "\r")] = '\0';
	return line;
}

/* A header goes on in any following line that begins with a blank. */
static void unfold(char *headers)
{
	for (char *end = headers; (end = strchr(end, '\n')); end++) {
		if (!isblank((unsigned char)end[1]))
			continue;
		*end = ' ';
		if (end > headers && end[-1] == '\r')
			end[-1] = ' ';
	}
}

static void parse_challenges(struct proxy_handshake *handshake, char *headers)
{
	char names[64] = "";
	struct writer others = { (uint8_t *)names, .size = sizeof(names) - 1 };

	if (headers)
		unfold(headers);
	for (const char *line; (line = next_line(&headers));) {
		const char *value = header_value(line, "Proxy-Authenticate");

		if (value)
			proxy_auth_parse(value, &handshake->challenge, &others);
	}

	/* Some proxies do not repeat their challenge when the password is wrong. */
	if (handshake->challenge.scheme || !*names)
		handshake->status = PROXY_WANTS_LOGIN;
	else
		proxy_fail(handshake, "the proxy asks for a login by %s, but only Basic, and Digest with MD5 or SHA-256, are supported",
			   names);
}

/* Returns 0 if @line is not a status line. */
static unsigned long status_code(const char *line)
{
	const char *code = line + strcspn(line, " ");

	code += strspn(code, " ");
	return strspn(code, "0123456789") == 3 ? strtoul(code, NULL, 10) : 0;
}

static void parse_head(struct proxy_handshake *handshake, char *head)
{
	const char *line = next_line(&head);
	unsigned long code = status_code(line);

	/* An interim response is followed by another. */
	if (code / 100 == 1)
		handshake->reply_len = 0;
	else if (code / 100 == 2)
		handshake->status = PROXY_OPEN;
	else if (code == STATUS_NEEDS_LOGIN || code == STATUS_UNAUTHORIZED)
		parse_challenges(handshake, head);
	else
		proxy_fail(handshake, "the proxy refuses to connect: %.200s", line);
}

static bool ends_with(const struct proxy_handshake *handshake, const char *text)
{
	size_t len = strlen(text);

	return handshake->reply_len >= len &&
	       !memcmp(handshake->reply + handshake->reply_len - len, text, len);
}

static void parse_response(struct proxy_handshake *handshake)
{
	size_t len = handshake->reply_len;

	if (len <= strlen(HTTP_PREFIX) && memcmp(handshake->reply, HTTP_PREFIX, len) != 0) {
		proxy_fail(handshake, "the proxy does not speak HTTP");
	} else if (ends_with(handshake, "\n\r\n") || ends_with(handshake, "\n\n")) {
		handshake->reply[len] = '\0';
		parse_head(handshake, (char *)handshake->reply);
	}
}

void proxy_http_start(struct proxy_handshake *handshake, const struct proxy_request *request,
		      struct writer *w)
{
	const struct proxy_http_options *options = &request->http;
	bool ipv6 = strchr(request->host, ':'), has_host = false;
	char target[PROXY_MAX_NAME + sizeof("[]:65535")];

	snprintf(target, sizeof(target), "%s%s%s:%u", ipv6 ? "[" : "", request->host,
		 ipv6 ? "]" : "", request->port);
	write_texts(w, "CONNECT ", target, " " HTTP_PREFIX, options->version ?: "1.0", "\r\n",
		    NULL);
	for (size_t i = 0; i < PROXY_MAX_HEADERS && options->headers[i]; i++) {
		write_texts(w, options->headers[i], "\r\n", NULL);
		has_host |= !!header_value(options->headers[i], "Host");
	}
	if (!has_host)
		write_texts(w, "Host: ", target, "\r\n", NULL);
	if (options->agent)
		write_texts(w, "User-Agent: ", options->agent, "\r\n", NULL);
	if (request->challenge.scheme) {
		write_texts(w, "Proxy-Authorization: ", NULL);
		if (!proxy_auth_write(w, request, target))
			proxy_fail(handshake, "OpenSSL cannot compute the digest that the proxy asks for");
		write_texts(w, "\r\n", NULL);
	}
	write_texts(w, "\r\n", NULL);

	handshake->output = (struct reader){ w->data, .left = w->len };
	handshake->parse = parse_response;
}
