// SPDX-License-Identifier: MIT
/* Parses and formats the files that `key generate` writes and `key install` reads. */
#include <errno.h>
#include <string.h>

#include "libovpn/names.h"

#include "core/text.h"
#include "device/keyfile.h"

#define MAGIC	"ovpn-key"
#define VERSION	"1"

enum field_kind { CIPHER, KEY, NONCE_TAIL, EPOCH_SECRET };

static const struct field {
	const char *name;
	enum field_kind kind;
	size_t offset;
} fields[] = {
	{ "cipher", CIPHER, 0 },
	{ "encrypt-key", KEY, offsetof(struct keyfile, encrypt.key) },
	{ "encrypt-nonce-tail", NONCE_TAIL, offsetof(struct keyfile, encrypt.nonce_tail) },
	{ "decrypt-key", KEY, offsetof(struct keyfile, decrypt.key) },
	{ "decrypt-nonce-tail", NONCE_TAIL, offsetof(struct keyfile, decrypt.nonce_tail) },
	{ "encrypt-epoch-secret", EPOCH_SECRET, offsetof(struct keyfile, encrypt.key) },
	{ "decrypt-epoch-secret", EPOCH_SECRET, offsetof(struct keyfile, decrypt.key) },
};

#define FIELD_COUNT (sizeof(fields) / sizeof(fields[0]))

struct parser {
	struct ctl *ctl;
	const char *name;
	bool started;
	const char *values[FIELD_COUNT];
	int lines[FIELD_COUNT];
};

/* The bytes that @key has in a field of @kind: 0 if its format has none. */
static size_t field_len(const struct keyfile *key, enum field_kind kind)
{
	if (kind == CIPHER || key->epoch != (kind == EPOCH_SECRET))
		return 0;
	if (kind == KEY)
		return key->key_len;
	return kind == NONCE_TAIL ? OVPN_NONCE_TAIL_LEN : OVPN_EPOCH_SECRET_LEN;
}

static int not_a_key_file(const struct parser *parser)
{
	return ctl_fail(parser->ctl, -EINVAL,
			"%s does not start with '" MAGIC " " VERSION "'; make key files with 'ovpnctl key generate'",
			parser->name);
}

static int take_version(struct parser *parser, const char *word,
			const char *value)
{
	if (strcmp(word, MAGIC) != 0 || !value)
		return not_a_key_file(parser);
	if (strcmp(value, VERSION) != 0)
		return ctl_fail(parser->ctl, -EINVAL,
				"%s is not of version " VERSION ", the only one that this ovpnctl reads",
				parser->name);
	parser->started = true;
	return 0;
}

static int take_line(struct parser *parser, char *line, int number)
{
	char *word, *value, *rest;
	size_t i = 0;

	line[strcspn(line, "#")] = '\0';
	word = strtok_r(line, TEXT_BLANKS, &rest);
	if (!word)
		return 0;
	value = strtok_r(NULL, TEXT_BLANKS, &rest);
	if (!parser->started)
		return take_version(parser, word, value);

	while (i < FIELD_COUNT && strcmp(word, fields[i].name) != 0)
		i++;
	if (i == FIELD_COUNT)
		return ctl_fail(parser->ctl, -EINVAL, "%s:%d: unknown field",
				parser->name, number);
	if (parser->values[i])
		return ctl_fail(parser->ctl, -EINVAL,
				"%s:%d: %s is given twice", parser->name,
				number, word);
	if (!value || strtok_r(NULL, TEXT_BLANKS, &rest))
		return ctl_fail(parser->ctl, -EINVAL,
				"%s:%d: %s takes one value", parser->name,
				number, word);

	parser->values[i] = value;
	parser->lines[i] = number;
	return 0;
}

static int decode_field(const struct parser *parser, size_t i,
			struct keyfile *key)
{
	const char *value = parser->values[i], *problem = NULL;
	size_t len = field_len(key, fields[i].kind);

	if (!value && (len || fields[i].kind == CIPHER))
		return ctl_fail(parser->ctl, -EINVAL, "%s has no %s",
				parser->name, fields[i].name);
	if (!value)
		return 0;

	if (fields[i].kind == CIPHER) {
		if (!ovpn_cipher_by_name(value, &key->cipher, &key->key_len))
			problem =
				"is not AES-128-GCM, AES-192-GCM, AES-256-GCM or CHACHA20-POLY1305";
	} else if (!len) {
		problem = "cannot stand beside an epoch secret";
	} else if (!text_from_hex(value, (uint8_t *)key + fields[i].offset, len)) {
		return ctl_fail(parser->ctl, -EINVAL, "%s:%d: %s must be %zu hexadecimal digits",
				parser->name, parser->lines[i], fields[i].name, 2 * len);
	}

	if (problem)
		return ctl_fail(parser->ctl, -EINVAL, "%s:%d: %s %s",
				parser->name, parser->lines[i], fields[i].name,
				problem);
	return 0;
}

/* Cuts off one line, which ends in LF, CRLF or CR. */
static char *next_line(char **text)
{
	char *line = *text, *end = line + strcspn(line, "\r\n");

	*text = end + (*end != '\0') + !strncmp(end, "\r\n", 2);
	*end = '\0';
	return line;
}

int keyfile_parse(struct ctl *ctl, const char *name, char *text, size_t len,
		  struct keyfile *key)
{
	struct parser parser = { .ctl = ctl, .name = name };
	int err = 0;

	memset(key, 0, sizeof(*key));
	if (!len)
		return ctl_fail(ctl, -EINVAL,
				"%s is empty; a key can be installed only once",
				name);
	if (text_is_utf16(text, len))
		return ctl_fail(ctl, -EINVAL, "%s is UTF-16; save it as UTF-8",
				name);
	if (memchr(text, '\0', len))
		return ctl_fail(ctl, -EINVAL, "%s is not text", name);

	text[len] = '\0';
	text = text_skip_bom(text);
	for (int number = 1; !err && *text; number++)
		err = take_line(&parser, next_line(&text), number);
	if (err)
		return err;
	if (!parser.started)
		return not_a_key_file(&parser);

	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (fields[i].kind == EPOCH_SECRET && parser.values[i])
			key->epoch = true;
	/* The cipher comes first, and gives the keys' length. */
	for (size_t i = 0; !err && i < FIELD_COUNT; i++)
		err = decode_field(&parser, i, key);
	return err;
}

size_t keyfile_format(const struct keyfile *key, char *text)
{
	char *end = text;

	end += snprintf(end, KEYFILE_MAX_SIZE, MAGIC " " VERSION "\n"
			"# Secret. Install it once, at one end, and keep no copy.\n"
			"cipher %s\n", ovpn_cipher_name(key->cipher, key->key_len));

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		size_t len = field_len(key, fields[i].kind);

		if (!len)
			continue;
		end = stpcpy(stpcpy(end, fields[i].name), " ");
		text_to_hex((const uint8_t *)key + fields[i].offset, len, end);
		end = stpcpy(end + 2 * len, "\n");
	}
	return end - text;
}
