// SPDX-License-Identifier: MIT
/* Fuzzes options from a config file, from client-config-dir, and from a server's push. */
#include <ctype.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config/config.h"
#include "proto/message.h"
#include "proto/push.h"
#include "targets.h"

#define COMMON "dev tun\n<ca>\n</ca>\n<cert>\n</cert>\n<key>\n</key>\n"

static char empty_dir[] = "/tmp/ovpn-fuzz-XXXXXX";
static bool has_empty_dir;

static void remove_empty_dir(void)
{
	rmdir(empty_dir);
}

static void check_report(bool fatal, const char *text)
{
	(void)fatal;
	fuzz_check(*text && !strchr(text, '\n'));
}

/* Parses in an empty directory, so that no relative path names a file. */
static struct config *parse(const char *text, size_t len)
{
	int home = open(".", O_PATH | O_CLOEXEC), file = memfd_create("config", 0);
	struct config *config;
	char path[32];

	if (!has_empty_dir)
		has_empty_dir = mkdtemp(empty_dir) && !atexit(remove_empty_dir);
	fuzz_check(write(file, text, len) == (ssize_t)len && !chdir(empty_dir));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	config = config_parse(2, (char *[]){ "--config", path }, check_report, NULL);
	fuzz_check(!fchdir(home));
	close(file);
	close(home);
	return config;
}

/*
 * Copies the input so that no path leaves the empty directory, but keeps address
 * prefixes and inline blocks intact.
 */
static char *confine(const uint8_t *data, size_t len)
{
	char *text = fuzz_copy(data, len);

	for (size_t i = 0; i < len; i++) {
		bool follows_word = i && (isalnum(data[i - 1]) || data[i - 1] == ':' ||
					  data[i - 1] == '<');

		if ((text[i] == '/' || text[i] == '.') && !follows_word)
			text[i] = '_';
	}
	return text;
}

bool fuzz_config(const uint8_t *data, size_t len)
{
	char *text = confine(data, len);
	struct config *config = parse(text, len);
	bool valid = config;

	config_free(config);
	free(text);
	return valid;
}

static struct config *derive(struct config **base, const char *text)
{
	struct config *config;

	if (!*base)
		*base = parse(text, strlen(text));
	fuzz_check(*base);
	config = config_derive(*base);
	fuzz_check(config);
	return config;
}

bool fuzz_ccd(const uint8_t *data, size_t len)
{
	static struct config *server;
	struct config *config = derive(&server, COMMON
				       "server 10.8.0.0 255.255.255.0\ntopology subnet\nserver-ipv6 fd00:8::/64\nkeepalive 10 60\n");
	char *text = confine(data, len);
	bool valid = config_apply_client(config, "ccd", text, len, check_report);

	config_free(config);
	free(text);
	return valid;
}

static bool apply_pull(const struct proto_pull *pull)
{
	static struct config *client;
	struct config *config = derive(&client, COMMON
				       "client\nremote 198.18.0.1\nremote-cert-tls server\npull-filter ignore echo\n");
	const struct ncp_offer offer = { .ciphers = { config->ciphers[0] } };
	struct ncp_result ncp = {};
	struct errmsg cause;
	bool usable = true;

	for (size_t i = 0; usable && i < pull->count; i++) {
		const char *option = pull->options[i];
		int taken = ncp_pull(&ncp, &offer, option, &cause);

		if (!taken && config_filter_pushed(config, option) == PULL_ACCEPT)
			usable = config_apply_pushed(config, option, check_report);
		else
			usable = taken >= 0;
	}

	/* No server may make its client run a program or trust another. */
	fuzz_check(!config->up.argv && !config->route_up.argv && !config->down.argv &&
		   config->script_security == client->script_security &&
		   config->remote_cert == client->remote_cert);
	config_free(config);
	return usable;
}

/* One message on each line. */
bool fuzz_push(const uint8_t *data, size_t len)
{
	char *confined = confine(data, len), *text = fuzz_text((uint8_t *)confined, len);
	struct proto_pull pull = {};
	struct errmsg cause;
	char *rest = text, *line;
	int whole = 0;
	bool usable;

	while (!whole && (line = strsep(&rest, "\n"))) {
		struct proto_message message = proto_message_parse(line);

		fuzz_check(strlen(message.text) <= strlen(line) &&
			   message.backoff <= PROTO_MAX_BACKOFF);
		if (message.kind == PROTO_MESSAGE_PUSH_REPLY &&
		    !has_control_char(line, strlen(line)))
			whole = proto_pull_add(&pull, line, &cause);
	}
	usable = whole > 0 && apply_pull(&pull);
	proto_pull_clear(&pull);
	free(text);
	free(confined);
	return usable;
}
