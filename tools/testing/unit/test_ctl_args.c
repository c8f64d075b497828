// SPDX-License-Identifier: MIT
/* ovpnctl's command line, and the text that it makes of values. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "libovpn/names.h"
#include "tools/ovpnctl/core/text.h"
#include "tools/ovpnctl/parse.h"

#define UDP "peer add t 1 udp "

static struct ctl ctl;
static struct args args;
static char *words[32];

static int split(const char *text)
{
	static char line[512];

	snprintf(line, sizeof(line), "%s", text);
	return args_split(&ctl, line, words, sizeof(words) / sizeof(words[0]));
}

static int parse(const char *text)
{
	const struct command *command;

	assert_int_equal(split(text), 0);
	command = command_find(words);
	assert_non_null(command);
	return args_parse(&ctl, command, command_skip_name(command, words),
			  &args);
}

static void endpoints(void **state)
{
	static const char *const rows[][2] = {
		{ "192.0.2.1:1194", "192.0.2.1:1194" },
		{ "[2001:DB8:0::1]:65535", "[2001:db8::1]:65535" },
		{ "[fe80::1%lo]:1", "[fe80::1%lo]:1" },
		{ "1194", "[::]:1194" },
		{ "0.0.0.0:0", "0.0.0.0:0" },
	};
	char line[128];

	(void)state;
	for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++) {
		snprintf(line, sizeof(line), UDP "remote 127.0.0.1:1 local %s",
			 rows[i][0]);
		assert_int_equal(parse(line), 0);
		assert_string_equal(text_endpoint(&args.of[P_LOCAL].endpoint).s,
				    rows[i][1]);
	}
}

static void values(void **state)
{
	(void)state;
	assert_int_equal(parse("peer add t 0xffffff TCP listen 1 mssfix 0100 float off passtos on vpn4 none vpn6 fd00::2 cookie 18446744073709551615"), 0);
	assert_int_equal(args.of[P_PEER].number, 0xffffff);
	assert_int_equal(args.of[P_TRANSPORT].number, TRANSPORT_TCP);
	assert_int_equal(args.of[P_MSSFIX].number, 100);
	assert_int_equal(args.of[P_FLOAT].number, 0);
	assert_int_equal(args.of[P_PASSTOS].number, 1);
	assert_true(args_has(&args, P_VPN4));
	assert_false(args_has(&args, P_FRAMING));
	assert_string_equal(text_ip(&args.of[P_VPN6].ip).s, "fd00::2");
	assert_int_equal(args.of[P_COOKIE].number, UINT64_MAX);

	assert_int_equal(parse("device add t address 10.0.0.1/8 address fd00::1/128"), 0);
	assert_int_equal(args.address_count, 2);
	assert_int_equal(args.addresses[1].prefix_len, 128);
}

static void assert_choices(const char *start, enum param_id id,
			   const char *(*name)(unsigned int), unsigned int last)
{
	char line[128];

	for (unsigned int value = 0; value <= last; value++) {
		snprintf(line, sizeof(line), "%s %s", start, name(value));
		assert_int_equal(parse(line), 0);
		assert_int_equal(args.of[id].number, value);
	}
}

static void choices_are_the_abis_numbers(void **state)
{
	(void)state;
	assert_choices("device add t mode", P_MODE, ovpn_mode_name,
		       OVPN_MODE_MP);
	assert_choices("peer set t 1 framing", P_FRAMING, ovpn_framing_name,
		       OVPN_FRAMING_STUB_V2);
	assert_choices("key del t 1", P_WHICH_SLOT, ovpn_key_slot_name, 1);
	assert_choices("key install t 1 f slot", P_SLOT, ovpn_key_slot_name, 1);
}

static void keyword_is_not_taken_for_an_optional_device(void **state)
{
	(void)state;
	assert_int_equal(parse("monitor count 2"), 0);
	assert_false(args_has(&args, P_DEV));
	assert_int_equal(parse("monitor t count 2"), 0);
	assert_string_equal(args.of[P_DEV].text, "t");
}

static void mistakes_are_named(void **state)
{
	static const char *const rows[][2] = {
		{ "peer del t", "ID is missing" },
		{ "peer del '' 1", "DEV is empty" },
		{ "peer del t 16777216",
		  "ID must be a number from 0 to 16777215" },
		{ "peer del t +1", "not '+1'" },
		{ "peer del t 1x", "not '1x'" },
		{ "peer del t 0x", "not '0x'" },
		{ "peer del t 1 now", "unknown argument 'now'" },
		{ "peer set t 1", "nothing to set" },
		{ "peer set t 1 mssfix", "mssfix needs a value" },
		{ "peer set t 1 mssfix 63", "0 or at least 64" },
		{ "peer set t 1 float on float off", "float is given twice" },
		{ "peer set t 1 float o", "float must be on|off, not 'o'" },
		{ "peer set t 1 vpn4 ::1", "vpn4 must be an IPv4 address" },
		{ "peer set t 1 source 192.0.2.1", "source needs remote" },
		{ "peer set t 1 local 1", "unknown argument 'local'" },
		{ "peer add t 1 sctp", "expected udp|tcp, not 'sctp'" },
		{ UDP "local 1", "udp needs remote" },
		{ UDP "listen 1", "are for tcp" },
		{ UDP "fd 3 mark 1", "fd takes the socket as it is" },
		{ UDP "cookie 18446744073709551616",
		  "cookie must be a number" },
		{ UDP "remote 1194", "remote must be like" },
		{ UDP "remote 192.0.2.1", "remote must be like" },
		{ UDP "remote 192.0.2.1:0", "remote must be like" },
		{ UDP "remote 192.0.2.1:65536", "remote must be like" },
		{ UDP "remote 2001:db8::1:1194", "remote must be like" },
		{ UDP "remote [::1", "remote must be like" },
		{ UDP "remote 10.8.1:1", "'10.8.1' is not an IP address" },
		{ UDP "remote [::g]:1", "'::g' is not an IP address" },
		{ "peer add t 1 tcp", "tcp needs one of" },
		{ "peer add t 1 tcp listen 1 remote [::1]:1",
		  "tcp needs one of" },
		{ "device add t address 10.0.0.1", "address must be like" },
		{ "device add t address 10.0.0.1/33", "address must be like" },
		{ "device add t address ::1/1 address ::2/1 address ::3/1 address ::4/1 address ::5/1 address ::6/1 address ::7/1 address ::8/1 address ::9/1",
		  "at most 8 addresses" },
		{ "key generate - -", "a file of its own" },
		{ "key install t 1 f key-id 8", "from 0 to 7" },
		{ "control send t 1", "either hex or file" },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++)
		if (parse(rows[i][0]) != CTL_USAGE ||
		    !strstr(ctl.error, rows[i][1]))
			fail_msg("%s: %s", rows[i][0], ctl.error);
}

static void batch_lines(void **state)
{
	(void)state;
	assert_int_equal(split(" a\t\"b 'c\"d '' e#f # g\r"), 0);
	assert_string_equal(words[0], "a");
	assert_string_equal(words[1], "b 'cd");
	assert_string_equal(words[2], "");
	assert_string_equal(words[3], "e#f");
	assert_null(words[4]);

	assert_int_equal(split("show\r"), 0);
	assert_string_equal(words[0], "show");
	assert_int_equal(split("a 'b"), CTL_USAGE);
	assert_int_equal(split("0 1 2 3 4 5 6 7 8 9 a b c d e f 0 1 2 3 4 5 6 7 8 9 a b c d e f"),
			 CTL_USAGE);
}

static void amounts(void **state)
{
	(void)state;
	assert_string_equal(text_bytes(1023).s, "1023 B");
	assert_string_equal(text_bytes(3 << 19).s, "1.50 MiB");
	assert_string_equal(text_bytes(UINT64_MAX).s, "16.00 EiB");
	assert_string_equal(text_duration(125).s, "2 min 5 s");
	assert_string_equal(text_duration(90060).s, "25 h 1 min");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(endpoints),
		cmocka_unit_test(values),
		cmocka_unit_test(choices_are_the_abis_numbers),
		cmocka_unit_test(keyword_is_not_taken_for_an_optional_device),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(batch_lines),
		cmocka_unit_test(amounts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
