// SPDX-License-Identifier: MIT
/* Negotiation of the data channel, mssfix, and the limits on pushed options. */
#include "proto_fixtures.h"

static struct ncp_offer make_offer(enum ovpn_framing framing, bool epoch)
{
	return (struct ncp_offer){
		.ciphers = { proto_cipher_find("chacha20-poly1305"),
			     proto_cipher_find("aes-128-gcm") },
		.framing = framing,
		.epoch = epoch,
		.tun_mtu = 1500,
	};
}

static void server_pushes_only_what_the_client_announced(void **state)
{
	static const struct {
		const char *options, *peer_info;
		enum ovpn_framing framing;
		bool epoch;
		const char *pushed;
	} cases[] = {
		{ "", "IV_PROTO=8094\nIV_CIPHERS=AES-128-GCM:CHACHA20-POLY1305\n", 0, true,
		  ",peer-id 7,cipher CHACHA20-POLY1305,protocol-flags cc-exit tls-ekm dyn-tls-crypt aead-epoch" },
		{ "", "IV_PROTO=8094\nIV_NCP=2\n", 0, false,
		  ",peer-id 7,cipher AES-128-GCM,protocol-flags cc-exit tls-ekm dyn-tls-crypt" },
		{ "", "IV_PROTO=990\nIV_NCP=2\n", 0, true,
		  ",peer-id 7,cipher AES-128-GCM,protocol-flags cc-exit tls-ekm dyn-tls-crypt" },
		{ "", "IV_PROTO=30\nIV_NCP=2", 0, true,
		  ",peer-id 7,cipher AES-128-GCM,key-derivation tls-ekm" },
		{ "", "XIV_PROTO=8\nIV_PROTOX=8\nIV_PROTO=6\nIV_NCP=2\n", 0, true,
		  ",peer-id 7,cipher AES-128-GCM" },
		{ "V4,cipher AES-128-GCM,auth SHA1", "", 0, true, "" },
		{ "V4,comp-lzo", "IV_NCP=2\nIV_COMP_STUBv2=1\n", 0, false,
		  ",cipher AES-128-GCM,compress stub-v2" },
		{ "V4,comp-lzo", "IV_NCP=2\n", 0, false,
		  ",cipher AES-128-GCM,comp-lzo no" },
		{ "", "IV_NCP=2\nIV_COMP_STUB=1\n", OVPN_FRAMING_STUB, false,
		  ",cipher AES-128-GCM,compress stub" },
		{ "V4,comp-lzo", "IV_NCP=2\nIV_LZO_STUB=1\nIV_COMP_STUBv2=1\n",
		  OVPN_FRAMING_LZO_STUB, false, ",cipher AES-128-GCM,compress stub-v2" },
		{ "V4,comp-lzo", "IV_NCP=2\n", OVPN_FRAMING_STUB_V2, false,
		  ",cipher AES-128-GCM,comp-lzo no" },
		{ "", "IV_NCP=2\n", OVPN_FRAMING_STUB, false, ",cipher AES-128-GCM" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct ncp_offer offer = make_offer(cases[i].framing, cases[i].epoch);
		struct ncp_offer theirs = make_offer(0, true);
		struct key_method_msg key_msg = { cases[i].options, cases[i].peer_info, "", "" };
		struct ncp_result chosen, pulled;
		struct ncp_push push;
		struct errmsg cause;
		char text[512] = "", *at = text;

		assert_int_equal(ncp_choose(&chosen, &push, &offer, &key_msg,
					    7, &cause), 0);
		ncp_result_init(&pulled, &theirs, &key_msg);
		for (size_t k = 0; k < push.count; k++) {
			at = stpcpy(stpcpy(at, ","), push.options[k]);
			assert_int_equal(ncp_pull(&pulled, &theirs,
						  push.options[k], &cause), 1);
		}
		assert_string_equal(text, cases[i].pushed);

		assert_ptr_equal(pulled.cipher, chosen.cipher);
		assert_int_equal(pulled.peer_id, chosen.data_v1 ? OVPN_PEER_ID_NONE : 7);
		assert_int_equal(pulled.data_v1, chosen.data_v1);
		assert_int_equal(pulled.framing, chosen.framing);
		assert_int_equal(pulled.exporter, chosen.exporter);
		assert_int_equal(pulled.epoch, chosen.epoch);
		assert_int_equal(pulled.cc_exit, chosen.cc_exit);
		assert_int_equal(pulled.dynamic_tls_crypt, chosen.dynamic_tls_crypt);
	}
}

static void no_shared_cipher_names_both_lists(void **state)
{
	const struct key_method_msg key_msg = {
		"cipher AES-128-GCM", "IV_NCP=2\nIV_CIPHERS=BF-CBC:AES-128-GCM-X\n", "", "",
	};
	struct ncp_offer offer = make_offer(0, false);
	struct ncp_push push;
	struct ncp_result ncp;
	struct errmsg cause;

	(void)state;
	assert_int_equal(ncp_choose(&ncp, &push, &offer, &key_msg, 0, &cause), -1);
	assert_contains(cause.text, "'BF-CBC:AES-128-GCM-X'");
	assert_contains(cause.text, "'CHACHA20-POLY1305:AES-128-GCM'");
}

static void client_announces_only_what_it_honours(void **state)
{
	char info[512], value[64];

	(void)state;
	for (int epoch = 0; epoch <= 1; epoch++) {
		struct ncp_offer offer = make_offer(0, epoch);

		ncp_offer_peer_info(&offer, "", info, sizeof(info));
		assert_true(proto_peer_info_get(info, "IV_PROTO", value, sizeof(value)));
		assert_string_equal(value, epoch ? "6046" : "5022");
		assert_false(proto_peer_info_get(info, "IV_NCP", value, sizeof(value)));
	}
}

static void client_refuses_what_it_cannot_do(void **state)
{
	static const char *const options[] = {
		"cipher AES-256-GCM", "cipher", "peer-id 16777216", "peer-id -1",
		"peer-id 1x", "peer-id", "protocol-flags cc-exit aead-epoch",
		"protocol-flags new", "key-derivation other", "comp-lzo",
		"comp-lzo yes", "compress lz4-v2", "compress snappy",
	};
	struct ncp_offer offer = make_offer(0, false);
	struct ncp_result ncp = {};
	struct errmsg cause;

	(void)state;
	offer.refuse_compression = true;
	for (size_t i = 0; i < COUNT_OF(options); i++) {
		assert_int_equal(ncp_pull(&ncp, &offer, options[i], &cause), -1);
		assert_contains(cause.text, options[i]);
	}
	assert_int_equal(ncp_pull(&ncp, &offer, "ciphers x", &cause), 0);
}

static void mss_is_that_of_openvpn(void **state)
{
	const struct proto_fragment whole = {};
	const struct proto_mssfix usual = proto_mssfix_default(1500, whole);
	const struct proto_mssfix plain = { .size = 1450 };
	const struct ncp_result classic = {}, epoch = { .epoch = true };
	const struct ncp_result old = {
		.data_v1 = true, .framing = OVPN_FRAMING_LZO_STUB,
	};

	(void)state;
	assert_int_equal(proto_mss(usual, &classic, false, false), 1400);
	assert_int_equal(proto_mss(usual, &epoch, false, false), 1396);
	assert_int_equal(proto_mss(usual, &classic, true, false), 1380);
	assert_int_equal(proto_mss(usual, &classic, false, true), 1386);
	assert_int_equal(proto_mss(usual, &old, false, false), 1402);
	assert_int_equal(proto_mss(plain, &classic, true, false), 1386);
	assert_int_equal(proto_mss(proto_mssfix_default(9000, whole), &epoch, true, true), 8960);
	assert_int_equal(proto_mss((struct proto_mssfix){}, &classic, false, false), 0);
	assert_int_equal(proto_mss((struct proto_mssfix){ .size = 1 }, &classic,
				   false, false), OVPN_MIN_MSSFIX);
}

static void pull_joins_parts_up_to_a_limit(void **state)
{
	struct proto_pull pull = {};
	struct errmsg cause;

	(void)state;
	assert_int_equal(proto_pull_add(&pull, "PUSH_REPLY", &cause), 1);
	assert_int_equal(proto_pull_add(&pull, "PUSH_REPLY,a 1,,push-continuation 2", &cause), 0);
	assert_int_equal(proto_pull_add(&pull, "PUSH_REPLY,b,push-continuation 1", &cause), 1);
	assert_int_equal(pull.count, 2);
	assert_string_equal(pull.options[0], "a 1");
	assert_string_equal(pull.options[1], "b");

	while (!proto_pull_add(&pull, "PUSH_REPLY,c,push-continuation 2", &cause))
		assert_true(pull.count <= PROTO_MAX_PUSH_OPTIONS);
	assert_contains(cause.text, "more than 16384 options");
	proto_pull_clear(&pull);
}

static void pull_of_long_options_is_bounded(void **state)
{
	char part[8192] = "PUSH_REPLY,push-continuation 2,";
	size_t header = strlen(part), len = sizeof(part) - 1 - header;
	struct proto_pull pull = {};
	struct errmsg cause;

	(void)state;
	memset(part + header, 'x', len);
	while (!proto_pull_add(&pull, part, &cause))
		assert_true(pull.count * len <= PROTO_MAX_PUSH_BYTES);
	assert_contains(cause.text, "more than 4 MiB");
	proto_pull_clear(&pull);
	assert_int_equal(proto_pull_add(&pull, part, &cause), 0);
	proto_pull_clear(&pull);
}

static void option_that_would_split_cannot_be_pushed(void **state)
{
	char longest[PROTO_MAX_PUSH_OPTION + 2] = "";

	(void)state;
	assert_non_null(proto_push_check("echo a,route 0.0.0.0"));
	assert_non_null(proto_push_check("echo a\nb"));
	memset(longest, 'x', PROTO_MAX_PUSH_OPTION);
	assert_null(proto_push_check(longest));
	longest[PROTO_MAX_PUSH_OPTION] = 'x';
	assert_non_null(proto_push_check(longest));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(server_pushes_only_what_the_client_announced),
		cmocka_unit_test(no_shared_cipher_names_both_lists),
		cmocka_unit_test(client_announces_only_what_it_honours),
		cmocka_unit_test(client_refuses_what_it_cannot_do),
		cmocka_unit_test(mss_is_that_of_openvpn),
		cmocka_unit_test(pull_joins_parts_up_to_a_limit),
		cmocka_unit_test(pull_of_long_options_is_bounded),
		cmocka_unit_test(option_that_would_split_cannot_be_pushed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
