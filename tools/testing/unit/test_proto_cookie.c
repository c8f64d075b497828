// SPDX-License-Identifier: MIT
/* The limit on answers to first packets, under resets from forged addresses. */
#include <netinet/in.h>

#include "common/macros.h"
#include "proto/cookie.h"
#include "proto_fixtures.h"

#define FORGED_PER_SECOND	25000
#define PERIOD_SECONDS		10

static bool is_answered(struct proto_cookie_ctx *cookie_ctx, uint32_t network)
{
	static const uint8_t reset[14] = { 7 << 3, 1 };
	struct sockaddr_in from = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(network << 8) };
	struct proto_cookie_result result;

	return proto_cookie_receive(cookie_ctx, reset, sizeof(reset), (struct sockaddr *)&from,
				    0, 0, &result) == PROTO_COOKIE_REPLY;
}

static void forged_resets_keep_out_only_the_networks_they_name(void **state __always_unused)
{
	struct proto_wrap *wrap = wrap_make(PROTO_WRAP_NONE, true, 0);
	struct proto_cookie_ctx *cookie_ctx = proto_cookie_new(wrap, 60);
	unsigned int answered = 0;

	/* An odd factor scatters the numbers over all /24s, and repeats none. */
	for (uint32_t i = 0; i < FORGED_PER_SECOND * PERIOD_SECONDS; i++)
		is_answered(cookie_ctx, i * 2654435761U);
	for (uint32_t i = 1; i <= 100; i++)
		answered += is_answered(cookie_ctx, -i * 2654435761U);
	assert_in_range(answered, 90, 100);

	proto_cookie_free(cookie_ctx);
	proto_wrap_put(wrap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forged_resets_keep_out_only_the_networks_they_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
