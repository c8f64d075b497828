// SPDX-License-Identifier: MIT
/* Which of the clients' addresses and iroutes reach the sets of their groups. */
#include <stdlib.h>

#include "common/macros.h"
#include "daemon_fixtures.h"
#include "firewall/claims.h"

static char changes[256];

static void note_change(void *arg __always_unused, const struct ip_prefix *prefix,
			const char *groups __always_unused, bool add)
{
	size_t len = strlen(changes);

	snprintf(changes + len, sizeof(changes) - len, "%c%s", add ? '+' : '-',
		 ip_prefix_text(prefix).s);
}

static struct claim_list *claim(struct claims *claims, const char *text)
{
	struct claim_list *list = malloc(sizeof(*list) + sizeof(*list->prefixes));

	list->groups = claims_intern(claims, "staff");
	list->count = 1;
	assert_true(ip_prefix_parse(text, list->prefixes));
	return list;
}

static const char *replace(struct claims *claims, struct claim_list *from, struct claim_list *to)
{
	struct ip_prefix clash;

	changes[0] = '\0';
	assert_int_equal(claims_replace(claims, from, to, &clash), 0);
	free(from);
	return changes;
}

static void a_network_hides_an_ipv6_host_until_it_goes(void **state __always_unused)
{
	struct claims claims = { .changed = note_change };
	struct claim_list *host = claim(&claims, "fd00::1");
	struct claim_list *network = claim(&claims, "fd00::/64");

	assert_string_equal(replace(&claims, NULL, host), "+fd00::1/128");
	assert_string_equal(replace(&claims, NULL, network), "-fd00::1/128+fd00::/64");
	assert_string_equal(replace(&claims, network, NULL), "-fd00::/64+fd00::1/128");
	assert_string_equal(replace(&claims, host, NULL), "-fd00::1/128");
	claims_release(&claims);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_network_hides_an_ipv6_host_until_it_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
