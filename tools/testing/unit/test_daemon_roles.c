// SPDX-License-Identifier: MIT
/*
 * A server and its clients in one loop, over loopback. The data plane is a
 * stand-in that notes what it is told, so that its failures can be scripted.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

#include "client/client.h"
#include "client/messages.h"
#include "common/textfile.h"
#include "daemon_fixtures.h"
#include "server/auth.h"
#include "server/auth_token.h"
#include "server/eviction.h"
#include "server/instance.h"
#include "server/server.h"

#define TIMEOUT_MS 20000

#define run_until(condition)							\
	for (uint64_t end_ = uv_now(&loop) + TIMEOUT_MS; !(condition);) {	\
		if (uv_now(&loop) > end_)					\
			fail_msg("never: %s\n%s", #condition, log_text());	\
		run_once();							\
	}

struct dataplane_peer {
	struct peer_spec spec;
	uint16_t mss;
	unsigned int swaps;
	struct proto_data_key key;
};

struct node {
	struct dataplane plane;
	struct daemon daemon;
	struct config *config;
	const struct role *role;
	void *state;
	struct dataplane_peer *newest;
	unsigned int peer_count;
	bool refuses_keys;
};

static uv_loop_t loop;
static struct timer *wakeup_timer;
static struct credential ca;
static struct node nodes[4];
static size_t node_count;
static struct server *server;
static union ovpn_endpoint server_address;

static struct node *node_of(struct dataplane *plane)
{
	return container_of(plane, struct node, plane);
}

static bool fake_bring_up(struct dataplane *plane __always_unused,
			  unsigned int mtu __always_unused)
{
	return true;
}

static struct dataplane_peer *fake_add_peer(struct dataplane *plane,
					    const struct peer_spec *spec)
{
	struct dataplane_peer *peer = calloc(1, sizeof(*peer));

	peer->spec = *spec;
	peer->mss = spec->mss;
	node_of(plane)->peer_count++;
	node_of(plane)->newest = peer;
	return peer;
}

static bool fake_delete_peer(struct dataplane *plane, struct dataplane_peer *peer,
			     struct traffic *traffic)
{
	*traffic = (struct traffic){ 1, 2, 3, 4, 5, 6 };
	node_of(plane)->peer_count--;
	free(peer);
	return true;
}

static bool fake_set_mss(struct dataplane *plane __always_unused,
			 struct dataplane_peer *peer, uint16_t mss)
{
	peer->mss = mss;
	return true;
}

static bool fake_update_peer(struct dataplane *plane __always_unused, struct dataplane_peer *peer,
			     const struct peer_update *update)
{
	peer->spec.ping_timeout = update->ping_timeout;
	peer->mss = update->mss;
	return true;
}

static bool fake_send_control(struct dataplane *plane __always_unused,
			      struct dataplane_peer *peer, const uint8_t *packet, size_t len)
{
	return !transport_send(peer->spec.transport, &peer->spec.path, packet, len);
}

static bool fake_install_key(struct dataplane *plane, struct dataplane_peer *peer,
			     enum ovpn_key_slot slot __always_unused,
			     const struct proto_data_key *key)
{
	peer->key = *key;
	errmsg_set(&plane->cause, "scripted failure");
	return !node_of(plane)->refuses_keys;
}

static bool fake_swap_keys(struct dataplane *plane __always_unused,
			   struct dataplane_peer *peer)
{
	peer->swaps++;
	return true;
}

static bool fake_peer_info(struct dataplane *plane __always_unused,
			   struct dataplane_peer *peer __always_unused,
			   struct ovpn_peer_info *info)
{
	*info = (struct ovpn_peer_info){};
	return true;
}

static const struct dataplane_ops fake_ops = {
	.bring_up = fake_bring_up,
	.add_peer = fake_add_peer,
	.delete_peer = fake_delete_peer,
	.set_mss = fake_set_mss,
	.update_peer = fake_update_peer,
	.send_control = fake_send_control,
	.install_key = fake_install_key,
	.swap_keys = fake_swap_keys,
	.peer_info = fake_peer_info,
};

static void wake_loop(void *arg __always_unused)
{
}

static void run_once(void)
{
	timer_start(wakeup_timer, 5);
	uv_run(&loop, UV_RUN_ONCE);
}

static const char *log_text(void)
{
	static char *text;
	const char *problem;

	textfile_free(text);
	text = textfile_read("log", &problem);
	return text;
}

static bool logged(const char *text)
{
	return strstr(log_text(), text);
}

static struct node *start(const struct role *role, const char *name,
			  const char *options)
{
	struct node *node = &nodes[node_count++];
	struct credential own;
	char *text;

	credential_make(&own, (struct credential_spec){ .name = name, .issuer = &ca });
	assert_true(asprintf(&text,
			     "dev tun\n<ca>\n%s</ca>\n<cert>\n%s</cert>\n<key>\n%s</key>\n%s",
			     ca.cert, own.cert, own.key, options) > 0);
	*node = (struct node){
		/* A device that is elsewhere gets no addresses on this host. */
		.plane = { .ops = &fake_ops, .name = "dco", .moved_away = true },
		.daemon = { .loop = &loop, .dataplane = &node->plane },
		.config = valid_config(text),
		.role = role,
	};
	free(text);

	node->daemon.config = node->config;
	assert_true(credentials_load(&node->daemon.credentials, node->config,
				     collect_report));
	daemon_attach(&node->daemon);
	node->state = role->start(&node->daemon);
	assert_non_null(node->state);
	return node;
}

static struct node *start_server(const char *extra)
{
	socklen_t len = sizeof(server_address);
	struct node *node;
	char options[512];

	snprintf(options, sizeof(options),
		 "local 127.0.0.1\nlport 0\ntopology subnet\nserver 10.8.0.0 255.255.255.0\n%s",
		 extra);
	node = start(&server_role, "server", options);
	server = node->state;
	assert_int_equal(getsockname(server->listeners[0].transport->fd, &server_address.sa,
				     &len), 0);
	return node;
}

static struct node *start_client(const char *name, const char *extra)
{
	char options[512];

	snprintf(options, sizeof(options), "client\npersist-tun\nremote 127.0.0.1 %u\n%s",
		 ntohs(server_address.v4.sin_port), extra);
	return start(&client_role, name, options);
}

static struct attempt *attempt_of(const struct node *client)
{
	static struct attempt none;

	return ((struct client *)client->state)->current ?: &none;
}

static struct node *connect_client(const char *name, const char *extra)
{
	struct node *client = start_client(name, extra);

	run_until(attempt_of(client)->established);
	return client;
}

static int set_up(void **state __always_unused)
{
	credential_make(&ca, (struct credential_spec){ .name = "ca", .usage = "CA" });
	node_count = 0;
	if (log_open(3, "log", false) || uv_loop_init(&loop))
		return -1;
	wakeup_timer = timer_new(&loop, wake_loop, NULL);
	return 0;
}

static int tear_down(void **state __always_unused)
{
	for (size_t i = 0; i < node_count; i++)
		nodes[i].role->stop(nodes[i].state);
	run_until(!server->waiting);

	for (size_t i = 0; i < node_count; i++) {
		struct node *node = &nodes[i];

		if (node->role == &client_role)
			run_until(!attempt_of(node)->connection);
		assert_int_equal(node->peer_count, 0);
		tunnel_close(&node->daemon.tunnel, false, STOP_NONE, NULL, NULL);
		run_until(!sequence_is_busy(&node->daemon.tunnel.sequence));
		node->role->destroy(node->state);
		credentials_free(&node->daemon.credentials);
		config_free(node->config);
	}
	timer_free(wakeup_timer);
	while (uv_run(&loop, UV_RUN_DEFAULT))
		;
	return uv_loop_close(&loop);
}

static void both_ends_agree_on_what_was_pushed(void **state __always_unused)
{
	struct node *host = start_server("keepalive 5 30\ntun-mtu 1400\ncomp-lzo no");
	struct node *client = connect_client("a", "passtos");
	const struct dataplane_peer *theirs = host->newest, *ours = client->newest;

	assert_ip(&theirs->spec.vpn_ipv4, "10.8.0.2");
	assert_ip(&attempt_of(client)->config->ifconfig_local, "10.8.0.2");
	assert_memory_equal(&ours->key.encrypt, &theirs->key.decrypt,
			    sizeof(ours->key.encrypt));
	assert_int_equal(ours->spec.ping_timeout, 30);
	assert_int_equal(theirs->spec.ping_timeout, 60);
	assert_int_equal(ours->mss, 1360);
	assert_int_equal(ours->spec.framing, OVPN_FRAMING_STUB_V2);
	assert_int_equal(theirs->spec.framing, OVPN_FRAMING_STUB_V2);
	assert_true(ours->spec.passtos && !theirs->spec.passtos);
	assert_true(theirs->spec.may_float && !ours->spec.may_float);
}

static void a_duplicate_replaces_the_first_and_takes_its_address(void **state __always_unused)
{
	struct node *host = start_server("");

	connect_client("a", "");
	connect_client("a", "");
	assert_int_equal(host->peer_count, 1);
	assert_ip(&host->newest->spec.vpn_ipv4, "10.8.0.2");
	assert_true(logged("(see duplicate-cn); received 1 bytes in 2 packets, sent 3 bytes in 4 packets"));
}

static void duplicate_cn_keeps_both(void **state __always_unused)
{
	struct node *host = start_server("duplicate-cn");

	connect_client("a", "");
	connect_client("a", "");
	assert_int_equal(host->peer_count, 2);
}

static void a_client_without_a_shared_cipher_replaces_no_other(void **state __always_unused)
{
	struct node *host = start_server("data-ciphers AES-256-GCM");
	struct node *refused;

	connect_client("a", "");
	refused = start_client("a", "data-ciphers AES-128-GCM");
	run_until(refused->daemon.failed);
	assert_true(logged("refused: no shared cipher"));
	assert_int_equal(host->peer_count, 1);
}

static void a_full_server_admits_the_next_once_one_has_left(void **state __always_unused)
{
	struct node *first, *second;

	start_server("max-clients 1");
	first = connect_client("a", "explicit-exit-notify");
	second = start_client("b", "connect-retry 0");
	run_until(logged("refused: the server is full"));

	first->role->stop(first->state);
	run_until(logged("disconnected: the peer sent an exit notice"));
	second->role->restart(second->state);
	run_until(attempt_of(second)->established);
}

static void a_failed_key_ends_that_client_alone(void **state __always_unused)
{
	struct node *host = start_server("");
	struct dataplane_peer *first, *second;

	connect_client("a", "");
	first = host->newest;
	connect_client("b", "");
	second = host->newest;

	host->refuses_keys = true;
	first->spec.events->key_needs_rekey(first->spec.owner, 0);
	run_until(host->peer_count == 1);
	assert_true(logged("disconnected: scripted failure"));

	host->refuses_keys = false;
	second->spec.events->key_needs_rekey(second->spec.owner, 0);
	run_until(second->swaps == 1);
	assert_int_equal(second->key.key_id, 1);
}

static void a_float_moves_the_session_and_its_mss(void **state __always_unused)
{
	struct node *host = start_server("");
	struct path there = { .remote.v6 = { AF_INET6, .sin6_addr = in6addr_loopback } };
	uint64_t session_id;
	struct dataplane_peer *peer;

	connect_client("a", "");
	peer = host->newest;
	session_id = server->admitted->key.session_id;
	assert_int_equal(peer->mss, 1400);

	peer->spec.events->floated(peer->spec.owner, &there);
	assert_int_equal(peer->mss, 1380);
	assert_ptr_equal(instance_find(server, &there, session_id), server->admitted);
	assert_null(instance_find(server, &peer->spec.path, session_id));
}

static void a_client_comes_back_by_itself(void **state __always_unused)
{
	struct node *host = start_server("explicit-exit-notify");
	struct node *client = connect_client("a", "connect-retry 0");

	host->role->restart(host->state);
	run_until(logged("disconnected: the server sent RESTART"));
	run_until(client->peer_count == 1);

	client->newest->spec.events->gone(client->newest->spec.owner,
					  OVPN_DEL_PEER_REASON_EXPIRED);
	assert_int_equal(client->peer_count, 0);
	run_until(client->peer_count == 1);
}

static void a_client_moves_on_from_a_silent_remote(void **state __always_unused)
{
	union ovpn_endpoint silent;
	socklen_t len = sizeof(silent);
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	uint16_t port;
	char extra[96];

	start_server("");
	port = ntohs(server_address.v4.sin_port);
	silent = server_address;
	endpoint_set_port(&silent, 0);
	assert_int_equal(bind(fd, &silent.sa, len), 0);
	assert_int_equal(getsockname(fd, &server_address.sa, &len), 0);

	snprintf(extra, sizeof(extra),
		 "remote 127.0.0.1 %u\nserver-poll-timeout 1\nconnect-retry 0", port);
	connect_client("a", extra);
	assert_true(logged("failed: the server does not answer"));
	close(fd);
}

static int dial_server(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(fd, &server_address.sa, sizeof(server_address.v4)), 0);
	return fd;
}

static bool is_hung_up(int fd)
{
	return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) == 1;
}

static void idle_streams_are_bounded_and_keep_nobody_out(void **state __always_unused)
{
	static int idle[ADMISSION_MAX_IDLE + 50];
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	start_server("proto tcp");
	for (size_t i = 0; i < COUNT_OF(idle); i++) {
		idle[i] = dial_server();
		uv_run(&loop, UV_RUN_NOWAIT);
	}
	run_until(is_hung_up(idle[49]));
	assert_false(is_hung_up(idle[50]));
	assert_int_equal(server->client_list.counts.waiting, ADMISSION_MAX_IDLE);
	assert_true(logged("more lines of the last kind are left out"));

	connect_client("a", "proto tcp");
	for (size_t i = 0; i < COUNT_OF(idle); i++)
		close(idle[i]);
}

static struct path path_from(uint32_t host)
{
	return (struct path){ .remote.v4 = { .sin_family = AF_INET, .sin_addr.s_addr = host } };
}

static void a_certificate_protects_only_the_quota_of_one_host(void **state __always_unused)
{
	const struct path unverified = path_from(1), flooder = path_from(2), third = path_from(3);
	struct connection *connections = calloc(EVICTION_HOST_QUOTA + 2, sizeof(*connections));
	struct instance *instances = calloc(EVICTION_HOST_QUOTA + 2, sizeof(*instances));
	struct instance *waiting = NULL;

	assert_true(connections && instances);
	for (size_t i = 0; i < EVICTION_HOST_QUOTA + 2; i++) {
		struct instance *victim = &instances[i > EVICTION_HOST_QUOTA ? i : 0];

		connections[i] = (struct connection){
			.state = CONNECTION_OPEN,
			.path = i ? flooder : unverified,
			.tls_authenticated = i,
			.identity.subject = "CN=a",
		};
		instances[i].connection = &connections[i];
		DL_APPEND2(waiting, &instances[i], admission.prev, admission.next);
		assert_ptr_equal(eviction_pick(waiting, &flooder, UINT64_MAX), victim);
		assert_ptr_equal(eviction_pick(waiting, &third, UINT64_MAX), victim);
	}
	free(connections);
	free(instances);
}

static void the_connection_whose_hook_is_next_is_evicted_last(void **state __always_unused)
{
	static struct connection connections[3];
	static struct instance instances[3];
	const struct path new_path = path_from(1);
	struct instance *waiting = NULL;

	for (size_t i = 0; i < COUNT_OF(instances); i++) {
		connections[i].path = path_from(2);
		connections[i].verify.hook = (struct hook *)&connections[i];
		instances[i].connection = &connections[i];
		DL_APPEND2(waiting, &instances[i], admission.prev, admission.next);
	}
	assert_ptr_equal(eviction_pick(waiting, &new_path, UINT64_MAX), &instances[2]);
	connections[1].verify.hook = NULL;
	assert_ptr_equal(eviction_pick(waiting, &new_path, UINT64_MAX), &instances[1]);
}

/*
 * Fills the waiting list with one connection that has no certificate, then with many
 * that have one subject. Returns the position of the connection that is evicted.
 */
static size_t victim_in_flood(struct path (*path_of)(uint32_t number))
{
	struct connection *connections = calloc(ADMISSION_MAX_BEGUN, sizeof(*connections));
	struct instance *instances = calloc(ADMISSION_MAX_BEGUN, sizeof(*instances));
	const struct path new_path = path_from(UINT32_MAX);
	struct instance *waiting = NULL;
	size_t place;

	assert_true(connections && instances);
	for (size_t i = 0; i < ADMISSION_MAX_BEGUN; i++) {
		connections[i] = (struct connection){
			.state = CONNECTION_OPEN,
			.path = i ? path_of(i) : path_from(0),
			.tls_authenticated = i,
			.identity.subject = "CN=a",
		};
		instances[i].connection = &connections[i];
		DL_APPEND2(waiting, &instances[i], admission.prev, admission.next);
	}
	place = eviction_pick(waiting, &new_path, UINT64_MAX) - instances;
	free(connections);
	free(instances);
	return place;
}

static struct path path_in_one_ipv6_network(uint32_t host)
{
	struct path path = { .remote.v6.sin6_family = AF_INET6 };

	path.remote.v6.sin6_addr.s6_addr32[0] = htonl(0x20010db8);
	path.remote.v6.sin6_addr.s6_addr32[3] = host;
	return path;
}

static void one_subject_cannot_fill_the_waiting_list(void **state __always_unused)
{
	assert_int_equal(victim_in_flood(path_from), ADMISSION_MAX_BEGUN / 2 + 1);
	assert_int_equal(victim_in_flood(path_in_one_ipv6_network), EVICTION_HOST_QUOTA + 1);
}

static void a_stream_is_taken_a_whole_record_at_a_time(void **state __always_unused)
{
	struct transport *stream;
	int fd;

	start_server("proto tcp");
	fd = dial_server();
	assert_int_equal(write(fd, "\0\16\70", 3), 3);
	run_until(server->waiting && server->waiting->stream->record_have == 3);
	stream = server->waiting->stream;
	assert_false(transport_hand_over(stream));

	/* The rest of a client's reset, which is answered. */
	assert_int_equal(write(fd, "session!\0\0\0\0\0", 13), 13);
	run_until(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1);
	assert_false(is_hung_up(fd));
	assert_int_equal(stream->record_have, 0);

	assert_int_equal(write(fd, "GET / HTTP/1.0\r\n", 16), 16);
	run_until(is_hung_up(fd));
	assert_true(logged("refused: bad record length"));
	close(fd);
}

#define MANAGED "management unused unix\nmanagement-client-auth\nauth-user-pass-optional\n"

static struct instance *await_login(void)
{
	start_client("a", "");
	run_until(server->waiting && server->waiting->auth.steps.awaits_verdict);
	return server->waiting;
}

static void no_token_is_made_for_an_unverified_user_name(void **state __always_unused)
{
	const struct key_method_msg unverified_login = { .username = "admin", .password = "guess" };
	struct node *host = start_server(MANAGED "auth-gen-token");
	struct instance *instance = await_login();

	assert_true(client_list_allow(&server->client_list, instance->id, 1, NULL));
	run_until(instance->push.sent);
	auth_check_login(instance, &unverified_login, true);

	for (int allowed = 0; allowed <= 1; allowed++) {
		struct auth_token_option option;
		struct proto_token token;

		if (allowed)
			assert_true(client_list_allow(&server->client_list, instance->id, 2, NULL));
		assert_true(auth_token_issue(instance, &option));
		assert_int_equal(proto_token_check(&token, &host->daemon.credentials.token_key,
						   (struct proto_token_limits){}, "admin",
						   option.text + strlen("auth-token "), time(NULL)),
				 allowed ? PROTO_TOKEN_VALID : PROTO_TOKEN_VALID_EMPTY_USER);
	}
}

static struct instance *admit_without_a_name(struct auth_token_option *token)
{
	struct instance *instance;

	start_server(MANAGED "auth-gen-token 0 600 external-auth");
	instance = await_login();
	assert_true(client_list_allow(&server->client_list, instance->id, 1, NULL));
	run_until(instance->push.sent);
	assert_true(auth_token_issue(instance, token));
	return instance;
}

static void an_empty_user_token_does_not_clear_the_user_name(void **state __always_unused)
{
	struct key_method_msg key_msg = { .username = "bob", .password = "secret" };
	struct auth_token_option nameless;
	struct instance *instance = admit_without_a_name(&nameless);

	auth_check_login(instance, &key_msg, true);
	assert_true(client_list_allow(&server->client_list, instance->id, 2, NULL));

	key_msg.password = nameless.text + strlen("auth-token ");
	auth_check_login(instance, &key_msg, true);
	assert_int_equal(instance->token.state, PROTO_TOKEN_INVALID);
	assert_true(client_list_allow(&server->client_list, instance->id, 3, NULL));
	assert_string_equal(instance->username, "bob");
}

static void an_empty_user_token_obeys_the_clients_own_lifetime(void **state __always_unused)
{
	struct key_method_msg key_msg = { .username = "bob" };
	struct auth_token_option nameless;
	struct instance *instance = admit_without_a_name(&nameless);

	key_msg.password = nameless.text + strlen("auth-token ");
	auth_check_login(instance, &key_msg, true);
	assert_int_equal(instance->token.state, PROTO_TOKEN_VALID_EMPTY_USER);

	instance->token.current.started -= 100;
	for (int expired = 0; expired <= 1; expired++) {
		instance->config->auth_token_lifetime = expired ? 50 : 500;
		auth_token_check_own_limits(instance);
		assert_int_equal(instance_is_down(instance), expired);
	}
}

static void count_responses(void *count, const struct client_event *event)
{
	*(unsigned int *)count += event->event == CLIENT_EVENT_CR_RESPONSE;
}

static void each_challenge_takes_one_response(void **state __always_unused)
{
	static unsigned int responses;
	struct instance *instance;

	start_server(MANAGED);
	client_list_observe(&server->client_list, count_responses, &responses);
	instance = await_login();

	for (unsigned int challenges = 0; challenges < 3; challenges++) {
		auth_handle_cr_response(instance, "MQ==");
		auth_handle_cr_response(instance, "Mg==");
		assert_int_equal(responses, challenges);
		assert_true(client_list_pend(&server->client_list, instance->id, 1,
					     "CR_TEXT:R:PIN", 60));
	}
}

/* The hook runs until the file "go" exists, and then removes it. */
#define WAITING_HOOK(option) "script-security 2\nscript-timeout 20\n" option \
	" \"/bin/sh -c 'until rm go 2>&-; do sleep 0.02; done'\"\n"

static void end_waiting_hook(void)
{
	fclose(fopen("go", "w"));
}

static void assert_counts(unsigned int waiting, unsigned int clients, unsigned int released,
			  unsigned int slots)
{
	assert_int_equal(server->client_list.counts.waiting, waiting);
	assert_int_equal(server->client_list.counts.clients, clients);
	assert_int_equal(server->released_count, released);
	assert_int_equal(server->slots_used, slots);
	assert_int_equal(__builtin_popcountll(server->peer_ids[0]), slots);
}

static void an_instance_outlives_its_connection_while_a_hook_runs(void **state __always_unused)
{
	struct node *host = start_server(WAITING_HOOK("client-connect"));
	struct node *client = start_client("a", "");
	struct instance *instance;

	hooks_configure(&loop, host->config);
	run_until(server->waiting && server->waiting->steps.hook);
	instance = server->waiting;
	assert_int_equal(instance->state, INSTANCE_CONNECTING);
	assert_counts(1, 0, 0, 1);

	client->role->stop(client->state);
	instance_disconnect(instance, NULL, "test");
	assert_int_equal(instance->state, INSTANCE_DISCONNECTING);
	assert_counts(1, 0, 0, 0);

	run_until(instance->state == INSTANCE_RELEASED);
	assert_counts(0, 0, 1, 0);
	assert_non_null(index_find(&server->index, INDEX_NAME, "a"));

	end_waiting_hook();
	run_until(!server->instance_count);
	assert_counts(0, 0, 0, 0);
	assert_null(server->index.root);
}

static void an_instance_without_hooks_lingers_with_its_connection(void **state __always_unused)
{
	struct instance *instance;

	start_server("");
	connect_client("a", "");
	instance = server->admitted;
	assert_int_equal(instance->state, INSTANCE_ESTABLISHED);
	assert_counts(0, 1, 0, 1);

	instance_disconnect(instance, "HALT", "test");
	assert_int_equal(instance->state, INSTANCE_LINGERING);
	assert_counts(1, 0, 0, 0);
	assert_null(server->index.root);

	run_until(!server->instance_count);
	assert_counts(0, 0, 0, 0);
}

static void an_update_is_applied_in_order_and_only_when_whole(void **state __always_unused)
{
	static const char *const parts[] = {
		"PUSH_UPDATE,route 10.2.0.0, -route,?unknown,-?dns x,push-continuation 2",
		"PUSH_REPLY,auth-token abc",
		"PUSH_UPDATE,?route 10.3.0.0,tun-mtu 1300,keepalive 1 9,push-continuation 1",
	};
	const struct config *config;
	struct node *client;

	start_server("keepalive 5 30\npush \"route 10.1.0.0\"\npush \"dhcp-option DNS 10.8.0.1\"");
	client = connect_client("a", "");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		assert_ip(&attempt_of(client)->config->routes->network.ip, "10.1.0.0");
		attempt_message(attempt_of(client), parts[i]);
	}
	config = attempt_of(client)->config;
	assert_ip(&config->routes->network.ip, "10.3.0.0");
	assert_null(config->routes->next);
	assert_non_null(config->dns_servers);
	assert_int_equal(client->newest->mss, 1260);
	assert_int_equal(client->newest->spec.ping_timeout, 9);

	attempt_message(attempt_of(client), "PUSH_UPDATE,-keepalive");
	assert_int_equal(client->newest->spec.ping_timeout, 30);
}

static void an_option_that_cannot_be_updated_ends_the_connection(void **state __always_unused)
{
	struct node *client;

	start_server("");
	client = connect_client("a", "");
	attempt_message(attempt_of(client), "PUSH_UPDATE,route 10.2.0.0,auth-token secret");
	assert_true(logged("disconnected: the server updates 'auth-token', but it cannot change"));
	assert_false(logged("secret"));
	assert_null(attempt_of(client)->config->routes);
}

#define ROLE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ROLE_TEST(both_ends_agree_on_what_was_pushed),
		ROLE_TEST(a_duplicate_replaces_the_first_and_takes_its_address),
		ROLE_TEST(duplicate_cn_keeps_both),
		ROLE_TEST(an_update_is_applied_in_order_and_only_when_whole),
		ROLE_TEST(an_option_that_cannot_be_updated_ends_the_connection),
		ROLE_TEST(a_client_without_a_shared_cipher_replaces_no_other),
		ROLE_TEST(a_full_server_admits_the_next_once_one_has_left),
		ROLE_TEST(a_failed_key_ends_that_client_alone),
		ROLE_TEST(a_float_moves_the_session_and_its_mss),
		ROLE_TEST(a_client_comes_back_by_itself),
		ROLE_TEST(a_client_moves_on_from_a_silent_remote),
		ROLE_TEST(idle_streams_are_bounded_and_keep_nobody_out),
		cmocka_unit_test(a_certificate_protects_only_the_quota_of_one_host),
		cmocka_unit_test(one_subject_cannot_fill_the_waiting_list),
		cmocka_unit_test(the_connection_whose_hook_is_next_is_evicted_last),
		ROLE_TEST(a_stream_is_taken_a_whole_record_at_a_time),
		ROLE_TEST(no_token_is_made_for_an_unverified_user_name),
		ROLE_TEST(an_empty_user_token_does_not_clear_the_user_name),
		ROLE_TEST(an_empty_user_token_obeys_the_clients_own_lifetime),
		ROLE_TEST(each_challenge_takes_one_response),
		ROLE_TEST(an_instance_outlives_its_connection_while_a_hook_runs),
		ROLE_TEST(an_instance_without_hooks_lingers_with_its_connection),
	};

	return cmocka_run_group_tests(tests, enter_scratch_dir, leave_scratch_dir);
}
