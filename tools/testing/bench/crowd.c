// SPDX-License-Identifier: MIT
/*
 * Many UDP clients in one process, with real handshakes and no data channel.
 * Each line of input is a command, which is answered with "done":
 *
 *   connect N	N more clients connect and pull their configuration
 *   rekey	every client renegotiates
 *   updates N	waits until each client has had N whole PUSH_UPDATEs, on average
 *   leave	every client says EXIT
 *   pace N	later commands are carried out by N clients at a time, and not by 16
 *   from IPV4	later clients send from that address, or from one of the 255 networks of
 *		prefix length 24 that follow its own, as clients in many places would
 *
 * A client that fails ends the program.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/text.h"
#include "common/textfile.h"
#include "proto/push.h"
#include "util/event.h"

#define MAX_CLIENTS	65536
/* Enough to keep a server busy, and too few to overflow its socket. */
#define DEFAULT_PACE	16
#define NETWORKS	256

struct client {
	struct proto_session *session;
	struct ncp_result ncp;
	struct proto_pull pull;
	struct timer *timer;
	struct watch *watch;
	int fd;
	uint8_t key_id;
};

static struct proto_session_config config = {
	.offer.tun_mtu = 1500,
	/* A retransmission would count against a server that is merely slow. */
	.tls_timeout = 10,
	.hand_window = 600,
	.tran_window = 3600,
};

static struct sockaddr_in server = { .sin_family = AF_INET };
static struct client clients[MAX_CLIENTS];
static size_t client_count;
static size_t busy;	/* clients that have yet to finish the command */
static size_t update_count;
static size_t pace = DEFAULT_PACE;
static struct in_addr first_source;

static uint64_t now(void)
{
	return uv_now(uv_default_loop());
}

static void __attribute__((noreturn)) fail(const struct client *client, const char *why)
{
	errx(1, "client %td: %s", client - clients + 1, why);
}

static void schedule(struct client *client)
{
	uint64_t deadline = proto_session_deadline(client->session);

	if (deadline == PROTO_NEVER)
		timer_stop(client->timer);
	else
		timer_start(client->timer, MAX(deadline, now()) - now());
}

static void on_timer(void *owner)
{
	struct client *client = owner;

	proto_session_tick(client->session, now());
	schedule(client);
}

static void on_readable(void *owner)
{
	struct client *client = owner;
	uint8_t packet[PROTO_MAX_PACKET];
	struct errmsg ignored;
	ssize_t len;

	/* The session drops what it has no use for, such as keepalives. */
	while ((len = recv(client->fd, packet, sizeof(packet), MSG_DONTWAIT)) > 0)
		proto_session_receive(client->session, packet, len, now(), &ignored);
	if (len < 0 && errno != EAGAIN)
		fail(client, strerror(errno));
	schedule(client);
}

static void on_send(void *owner, const uint8_t *packet, size_t len)
{
	const struct client *client = owner;

	if (send(client->fd, packet, len, 0) < 0)
		fail(client, strerror(errno));
}

static void on_authenticated(void *owner, const struct key_method_msg *key_msg)
{
	struct client *client = owner;

	ncp_result_init(&client->ncp, &config.offer, key_msg);
}

static void on_message(void *owner, const char *text)
{
	struct client *client = owner;
	struct errmsg cause;
	int whole;

	if (text_after(text, "PUSH_UPDATE")) {
		update_count += !strstr(text, ",push-continuation 2");
		return;
	}
	if (strncmp(text, "PUSH_REPLY", strlen("PUSH_REPLY")) != 0)
		fail(client, text);
	if (client->ncp.peer_id != OVPN_PEER_ID_NONE)
		return;

	whole = proto_pull_add(&client->pull, text, &cause);
	if (whole < 0)
		fail(client, cause.text);
	if (!whole)
		return;
	for (size_t i = 0; i < client->pull.count; i++)
		if (ncp_pull(&client->ncp, &config.offer,
			     client->pull.options[i], &cause) < 0)
			fail(client, cause.text);
	proto_pull_clear(&client->pull);
	if (proto_session_start_data(client->session, &client->ncp, now(), &cause))
		fail(client, cause.text);
	busy--;
}

static void on_install_key(void *owner, enum ovpn_key_slot slot __always_unused,
			   const struct proto_data_key *key)
{
	struct client *client = owner;

	client->key_id = key->key_id;
}

static void on_swap_keys(void *owner __always_unused)
{
	busy--;
}

static void on_retire_key(void *owner __always_unused)
{
}

static void on_ended(void *owner, const char *cause)
{
	if (cause)
		fail(owner, cause);
	busy--;
}

static const struct proto_session_ops ops = {
	.send = on_send,
	.authenticated = on_authenticated,
	.message = on_message,
	.install_key = on_install_key,
	.swap_keys = on_swap_keys,
	.retire_key = on_retire_key,
	.ended = on_ended,
};

static int bind_to_source(const struct client *client)
{
	uint32_t address = ntohl(first_source.s_addr) + ((client - clients) % NETWORKS << 8);
	struct sockaddr_in source = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(address) };

	if (!first_source.s_addr)
		return 0;
	return bind(client->fd, (struct sockaddr *)&source, sizeof(source));
}

static void start_client(struct client *client)
{
	uv_loop_t *loop = uv_default_loop();

	*client = (struct client){ .fd = socket(AF_INET, SOCK_DGRAM, 0) };
	if (client->fd < 0 || bind_to_source(client) ||
	    connect(client->fd, (struct sockaddr *)&server, sizeof(server)))
		fail(client, strerror(errno));
	client->session = proto_session_new(&config, &ops, client, now(), time(NULL));
	if (!client->session)
		fail(client, "out of memory");
	client->timer = timer_new(loop, on_timer, client);
	client->watch = watch_new(loop, client->fd, UV_READABLE, on_readable, client);
}

static void start_rekey(struct client *client)
{
	proto_session_rekey(client->session, client->key_id, now());
}

static void start_exit(struct client *client)
{
	proto_session_close(client->session, "EXIT", now());
}

static void free_client(struct client *client)
{
	watch_free(client->watch);
	timer_free(client->timer);
	close(client->fd);
	proto_session_free(client->session);
}

/* Returns when each client from @next on has finished what @start began. */
static void run_clients(size_t next, void (*start)(struct client *client))
{
	while (next < client_count || busy) {
		if (next == client_count || busy >= pace) {
			uv_run(uv_default_loop(), UV_RUN_ONCE);
			continue;
		}
		busy++;
		uv_update_time(uv_default_loop());
		start(&clients[next]);
		schedule(&clients[next++]);
	}
}

static void run_command(const char *command)
{
	static const char connect_word[] = "connect ";
	const char *updates = text_after(command, "updates ");

	if (!strncmp(command, connect_word, strlen(connect_word))) {
		size_t more = strtoul(command + strlen(connect_word), NULL, 10);

		if (more > MAX_CLIENTS - client_count)
			errx(2, "there can be at most %d clients", MAX_CLIENTS);
		client_count += more;
		run_clients(client_count - more, start_client);
	} else if (!strcmp(command, "rekey\n")) {
		run_clients(0, start_rekey);
	} else if (updates) {
		while (update_count < strtoul(updates, NULL, 10) * client_count)
			uv_run(uv_default_loop(), UV_RUN_ONCE);
	} else if (!strcmp(command, "leave\n")) {
		run_clients(0, start_exit);
		while (client_count)
			free_client(&clients[--client_count]);
	} else if (text_after(command, "pace ")) {
		pace = strtoul(text_after(command, "pace "), NULL, 10);
		if (!pace)
			errx(2, "the pace must be at least 1");
	} else if (text_after(command, "from ")) {
		if (!inet_aton(text_after(command, "from "), &first_source))
			errx(2, "not an IPv4 address: %s", command);
	} else {
		errx(2, "unknown command: %s", command);
	}
}

static const char *read_file(const char *path)
{
	const char *problem, *text = textfile_read(path, &problem);

	if (!text)
		errx(2, "%s: %s", path, problem);
	return text;
}

int main(int argc, char **argv)
{
	struct proto_tls_config tls = {
		.peer.remote_cert = PROTO_REMOTE_CERT_SERVER,
		/* OpenSSL's own first choice, which a host's settings may reorder. */
		.groups = "X25519",
	};
	struct errmsg cause;
	struct rlimit files;
	char command[64];

	if (argc != 6 || inet_pton(AF_INET, argv[1], &server.sin_addr) != 1)
		errx(2, "usage: %s IPV4 PORT CA CERT KEY", argv[0]);
	server.sin_port = htons(strtoul(argv[2], NULL, 10));
	tls.ca = read_file(argv[3]);
	tls.cert = read_file(argv[4]);
	tls.key = read_file(argv[5]);

	config.offer.ciphers[0] = proto_cipher_find("AES-256-GCM");
	config.tls = proto_tls_new(&tls, &cause);
	if (config.tls)
		config.wrap = proto_wrap_new(&(struct proto_wrap_config){}, &cause);
	if (!config.wrap)
		errx(2, "%s", cause.text);

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	while (fgets(command, sizeof(command), stdin)) {
		run_command(command);
		puts("done");
		fflush(stdout);
	}
	return 0;
}
