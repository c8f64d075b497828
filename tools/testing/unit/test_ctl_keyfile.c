// SPDX-License-Identifier: MIT
/* ovpnctl's key files: the format, and how a pair is written. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "tools/ovpnctl/device/commands.h"
#include "tools/ovpnctl/device/keyfile.h"
#include "tools/ovpnctl/parse.h"

#define KEY_A	"000102030405060708090a0b0c0d0e0f"
#define KEY_B	"F0F1F2F3F4F5F6F7F8F9FAFBFCFDFEFF"
#define TAIL_A	"a0a1a2a3a4a5a6a7"
#define TAIL_B	"b0b1b2b3b4b5b6b7"
#define HEAD	"ovpn-key 1\ncipher AES-128-GCM\n"
#define LINES(eol) \
	"ovpn-key 1" eol "cipher AES-128-GCM" eol \
	"encrypt-key " KEY_A eol "encrypt-nonce-tail " TAIL_A eol \
	"decrypt-key " KEY_B eol "decrypt-nonce-tail " TAIL_B
#define CLASSIC	LINES("\n") "\n"
#define EPOCH	HEAD "encrypt-epoch-secret " KEY_A KEY_B "\n" \
		"decrypt-epoch-secret " KEY_B KEY_A "\n"

static struct ctl ctl;
static struct keyfile key;

/* The copy has exactly one spare byte, for ASan to guard. */
static int parse_bytes(const char *bytes, size_t len)
{
	char *text = malloc(len + 1);
	int err;

	memcpy(text, bytes, len);
	ctl.action[0] = '\0';
	err = keyfile_parse(&ctl, "k", text, len, &key);
	free(text);
	return err;
}

static int parse(const char *text)
{
	return parse_bytes(text, strlen(text));
}

static void assert_counts_up(const uint8_t *bytes, size_t len, uint8_t first)
{
	for (size_t i = 0; i < len; i++)
		assert_int_equal(bytes[i], first + i);
}

static void classic_file_reads_however_saved(void **state)
{
	static const char *const texts[] = {
		CLASSIC,
		LINES("\n"),
		LINES("\r\n") "\r\n",
		LINES("\r"),
		"\xef\xbb\xbf" LINES("\r\n"),
		"# mine\n\n" LINES(" \t# note\n\n\t "),
		"ovpn-key\t1\ndecrypt-nonce-tail " TAIL_B "\ndecrypt-key " KEY_B
		"\nencrypt-nonce-tail " TAIL_A "\nencrypt-key " KEY_A "\ncipher aes-128-gcm",
	};

	(void)state;
	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++) {
		assert_int_equal(parse(texts[i]), 0);
		assert_int_equal(key.cipher, OVPN_CIPHER_ALG_AES_GCM);
		assert_int_equal(key.key_len, 16);
		assert_false(key.epoch);
		assert_counts_up(key.encrypt.key, 16, 0x00);
		assert_counts_up(key.decrypt.key, 16, 0xf0);
		assert_counts_up(key.encrypt.nonce_tail, 8, 0xa0);
		assert_counts_up(key.decrypt.nonce_tail, 8, 0xb0);
	}
}

static void epoch_secrets_are_32_bytes_for_any_cipher(void **state)
{
	(void)state;
	assert_int_equal(parse(EPOCH), 0);
	assert_true(key.epoch);
	assert_int_equal(key.key_len, 16);
	assert_counts_up(key.encrypt.key + 16, 16, 0xf0);
	assert_counts_up(key.decrypt.key + 16, 16, 0x00);
}

static void errors_name_the_cause_and_no_key(void **state)
{
	static const char *const rows[][2] = {
		{ "", "k is empty" },
		{ "# nothing\n", "does not start with 'ovpn-key 1'" },
		{ KEY_A "\n", "does not start with 'ovpn-key 1'" },
		{ "ovpn-key 2\nnew " KEY_A, "not of version 1" },
		{ "\xff\xfeo", "UTF-16" },
		{ "ovpn-key 1\n", "k has no cipher" },
		{ "ovpn-key 1\ncipher " KEY_A, "k:2: cipher is not AES-128-GCM" },
		{ HEAD, "k has no encrypt-key" },
		{ "ovpn-key 1\r\n\r\n" KEY_A, "k:3: unknown field" },
		{ HEAD "encrypt-key", "k:3: encrypt-key takes one value" },
		{ HEAD "encrypt-key " KEY_A " 00", "k:3: encrypt-key takes one value" },
		{ HEAD "encrypt-key " KEY_A "0", "k:3: encrypt-key must be 32 hex" },
		{ HEAD "encrypt-key " TAIL_A "a0a1a2a3a4a5a6ag", "must be 32 hex" },
		{ CLASSIC "decrypt-key " KEY_A, "k:7: decrypt-key is given twice" },
		{ EPOCH "encrypt-key " KEY_A, "k:5: encrypt-key cannot stand beside" },
		{ HEAD "encrypt-epoch-secret " KEY_A KEY_A, "has no decrypt-epoch-secret" },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++) {
		assert_int_equal(parse(rows[i][0]), -EINVAL);
		if (!strstr(ctl.error, rows[i][1]) || strstr(ctl.error, "0102") ||
		    strstr(ctl.error, "a0a1"))
			fail_msg("row %zu: %s", i, ctl.error);
	}
	assert_int_equal(parse_bytes(CLASSIC "\0x", sizeof(CLASSIC) + 1), -EINVAL);
}

static void truncated_file_is_refused(void **state)
{
	(void)state;
	for (size_t len = 0; len < strlen(LINES("\n")); len++)
		assert_int_equal(parse_bytes(CLASSIC, len), -EINVAL);
}

static int enter_scratch(void **state)
{
	*state = strdup("/tmp/ovpnctl-test-XXXXXX");
	return mkdtemp(*state) ? chdir(*state) : -1;
}

static int leave_scratch(void **state)
{
	int err;

	unlink("a");
	unlink("b");
	err = chdir("/") || rmdir(*state);
	free(*state);
	return err;
}

static int generate(char *cipher, char *format)
{
	char *words[] = { "key", "generate", "a", "b", "cipher", cipher,
			  "format", format, NULL };
	struct args args;

	assert_int_equal(args_parse(&ctl, command_find(words), words + 2, &args), 0);
	return cmd_key_generate(&ctl, &args);
}

static struct keyfile take_file(const char *path)
{
	char text[KEYFILE_MAX_SIZE];
	FILE *file = fopen(path, "r");
	struct stat info;

	assert_int_equal(stat(path, &info), 0);
	assert_int_equal(info.st_mode & 07777, 0600);
	assert_int_equal(parse_bytes(text, fread(text, 1, sizeof(text), file)), 0);
	fclose(file);
	unlink(path);
	return key;
}

static void generated_pair_is_mirrored_and_fresh(void **state)
{
	char *ciphers[] = { "AES-128-GCM", "AES-192-GCM", "AES-256-GCM", "chacha20-poly1305" };
	const uint32_t lengths[] = { 16, 24, 32, 32 };
	struct keyfile a, b, last = { 0 };

	(void)state;
	for (int i = 0; i < 8; i++) {
		mode_t mask = umask(i % 2 ? 0 : 0277);

		assert_int_equal(generate(ciphers[i % 4], i < 4 ? "classic" : "epoch"), 0);
		umask(mask);
		a = take_file("a");
		b = take_file("b");
		assert_int_equal(a.key_len, lengths[i % 4]);
		assert_int_equal(b.cipher == OVPN_CIPHER_ALG_AES_GCM, i % 4 != 3);
		assert_int_equal(a.epoch, i >= 4);
		assert_memory_equal(&a.encrypt, &b.decrypt, sizeof(a.encrypt));
		assert_memory_equal(&a.decrypt, &b.encrypt, sizeof(a.encrypt));
		assert_memory_not_equal(a.encrypt.key, a.decrypt.key, 16);
		assert_memory_not_equal(a.encrypt.key, last.encrypt.key, 16);
		last = a;
	}
}

static void generate_overwrites_nothing(void **state)
{
	char target[8] = "";

	(void)state;
	/* Not even through a link to a file that is not there yet. */
	assert_int_equal(symlink("c", "b"), 0);
	assert_int_equal(generate("AES-256-GCM", "classic"), -EEXIST);
	assert_int_equal(readlink("b", target, sizeof(target)), 1);
	assert_int_equal(access("a", F_OK), -1);
	assert_int_equal(access("c", F_OK), -1);
}

#define in_scratch(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classic_file_reads_however_saved),
		cmocka_unit_test(epoch_secrets_are_32_bytes_for_any_cipher),
		cmocka_unit_test(errors_name_the_cause_and_no_key),
		cmocka_unit_test(truncated_file_is_refused),
		in_scratch(generated_pair_is_mirrored_and_fresh),
		in_scratch(generate_overwrites_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
