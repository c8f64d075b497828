// SPDX-License-Identifier: MIT
/* Starts a proxy handshake, and collects the proxy's replies for their parsers. */
#include <stdarg.h>

#include "proto/proxy_private.h"

void write_texts(struct writer *w, ...)
{
	va_list args;

	va_start(args, w);
	for (const char *text; (text = va_arg(args, const char *));)
		write_bytes(w, text, strlen(text));
	va_end(args);
}

bool proxy_is_valid_host(const char *host)
{
	size_t len = strlen(host);

	return len && len <= PROXY_MAX_NAME && !strchr(host, ' ') && !has_control_char(host, len);
}

void proxy_handshake_start(struct proxy_handshake *handshake, const struct proxy_request *request)
{
	struct writer w = { handshake->request, .size = sizeof(handshake->request) };

	memset(handshake, 0, sizeof(*handshake));
	if (!proxy_is_valid_host(request->host))
		proxy_fail(handshake, "a proxy cannot be given the server's name, which has a blank or is over %d bytes long",
			   PROXY_MAX_NAME);
	else if (request->type == PROXY_HTTP)
		proxy_http_start(handshake, request, &w);
	else
		proxy_socks_start(handshake, request, &w);
	if (w.overrun)
		proxy_fail(handshake, "the request to the proxy is longer than the limit of %d bytes",
			   PROXY_MAX_REQUEST);
}

size_t proxy_handshake_input(struct proxy_handshake *handshake, const uint8_t *data, size_t len)
{
	size_t taken = 0;

	while (taken < len && handshake->status == PROXY_PENDING && !handshake->output.left) {
		if (handshake->reply_total++ == PROXY_MAX_REPLY) {
			proxy_fail(handshake, "the proxy's reply is longer than the limit of %d bytes",
				   PROXY_MAX_REPLY);
			break;
		}
		handshake->reply[handshake->reply_len++] = data[taken++];
		handshake->parse(handshake);
	}
	return taken;
}
