// SPDX-License-Identifier: MIT
/*
 * Fuzzes a proxy's replies. The first byte chooses the request: 'h' for HTTP, 'u' for SOCKS
 * with UDP, and any other for SOCKS with TCP. What follows the replies is a relay's datagram.
 */
#include "proto/proxy.h"
#include "targets.h"

/* Returns how many bytes the handshake took, when it is given at most @step at a time. */
static size_t run(struct proxy_handshake *handshake, const struct proxy_request *request,
		  const uint8_t *data, size_t len, size_t step)
{
	size_t taken = 0;

	proxy_handshake_start(handshake, request);
	while (taken < len && handshake->status == PROXY_PENDING) {
		handshake->output.left = 0;
		taken += proxy_handshake_input(handshake, data + taken,
					       step < len - taken ? step : len - taken);
	}
	fuzz_check(taken <= PROXY_MAX_REPLY);
	return taken;
}

/* No challenge may add a line to the request that answers it. */
static void answer(struct proxy_handshake *handshake, struct proxy_request *request)
{
	size_t controls = 0;

	request->challenge = handshake->challenge;
	proxy_handshake_start(handshake, request);
	fuzz_check(handshake->status == PROXY_PENDING);
	for (size_t i = 0; i < handshake->output.left; i++)
		controls += is_control_char(handshake->output.at[i]);
	fuzz_check(controls == 4 * strlen("\r\n"));
}

static void receive_datagram(struct socks_header *ours, const uint8_t *data, size_t len)
{
	struct socks_header header = { .len = socks_header_len(data, len) };

	fuzz_check(header.len <= len && header.len <= sizeof(header.bytes));
	if (!header.len)
		return;
	memcpy(header.bytes, data, header.len);
	socks_header_pin(ours, &header);
	fuzz_check(socks_header_len(ours->bytes, ours->len) == ours->len);
}

bool fuzz_proxy(const uint8_t *data, size_t len)
{
	static struct proxy_handshake whole, bytewise;
	struct reader r = { data, .left = len };
	char kind = (char)read_number(&r, 1);
	struct proxy_request request = {
		.type = kind == 'h' ? PROXY_HTTP : PROXY_SOCKS,
		.host = "vpn.test",
		.port = 1194,
		.udp = kind == 'u',
		.challenge.scheme = PROXY_SCHEME_BASIC,
		.username = "user",
		.password = "password",
		.client_nonce = "00",
	};
	size_t taken = run(&whole, &request, r.at, r.left, SIZE_MAX);

	fuzz_check(run(&bytewise, &request, r.at, r.left, 1) == taken);
	fuzz_check(bytewise.status == whole.status);
	fuzz_check(!has_control_char(whole.cause.text, strlen(whole.cause.text)));

	if (request.type == PROXY_HTTP && whole.challenge.scheme)
		answer(&bytewise, &request);
	if (request.udp && whole.status == PROXY_OPEN)
		receive_datagram(&whole.header, r.at + taken, r.left - taken);
	return whole.status == PROXY_OPEN || whole.status == PROXY_WANTS_LOGIN;
}
