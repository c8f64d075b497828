// SPDX-License-Identifier: MIT
/* Accepts and authenticates management clients, and sends them notifications. */
#include <grp.h>
#include <openssl/crypto.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "common/text.h"
#include "manage/listen.h"
#include "manage/mgmt.h"
#include "manage/status.h"
#include "privsep/privsep.h"
#include "util/log.h"

#define SERVICE_NAME		"the management interface"
#define PASSWORD_PROMPT		"ENTER PASSWORD:"
#define PASSWORD_TRIES		3
/* Wrong passwords, over all connections: a burst is allowed, and then one in each interval. */
#define GUESS_BURST		10
#define GUESS_INTERVAL_MS	(2 * MSEC_PER_SEC)
#define MAX_NOTIFY_BACKLOG	(8 << 20)

static struct log_limit refusal_limit;

void mgmt_client_notify(struct mgmt_client *client, const char *type, const char *text)
{
	size_t backlog = stream_backlog(client->stream);

	/* Only notifications count against the limit, since a reply may exceed it. */
	client->notify_backlog = MIN(client->notify_backlog, backlog);
	if (client->notify_backlog > MAX_NOTIFY_BACKLOG) {
		stream_abort(client->stream);
		return;
	}
	stream_line(client->stream, ">%s:%s", type, text);
	client->notify_backlog += stream_backlog(client->stream) - backlog;
}

/* Whether the notification @text is to be sent to a client that has given "env-filter @level". */
static bool passes_env_filter(unsigned int level, const char *type, const char *text)
{
	static const char *const kept[] = {
		"username=", "password=", "X509_0_CN=", "tls_serial_", "untrusted_ip=",
		"ifconfig_local=", "ifconfig_netmask=", "daemon_start_time=", "daemon_pid=",
		"dev=", "ifconfig_pool_remote_ip=", "ifconfig_pool_netmask=", "time_duration=",
		"bytes_sent=", "bytes_received=", "session_id=", "session_state=",
	};
	const char *variable = text_after(text, "ENV,");

	if (!level || strcmp(type, "CLIENT") != 0 || !variable || !strcmp(variable, "END"))
		return true;
	if (text_after(variable, "IV_") || text_after(variable, "UV_") ||
	    (level == 1 && text_after(variable, "X509_")))
		return true;
	for (size_t i = 0; level <= 2 && i < ARRAY_SIZE(kept); i++)
		if (text_after(variable, kept[i]))
			return true;
	return false;
}

void mgmt_notify(struct mgmt *mgmt, const char *type, const char *format, ...)
{
	char text[STREAM_MAX_LINE];
	struct mgmt_client *client;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_sanitize(text);
	DL_FOREACH(mgmt->clients, client)
		if (passes_env_filter(client->env_filter, type, text))
			mgmt_client_notify(client, type, text);
	explicit_bzero(text, strlen(text));
}

void mgmt_notify_env(struct mgmt *mgmt, const char *type, const struct env *env)
{
	for (char **variable = env_strings(env); variable && *variable; variable++)
		mgmt_notify(mgmt, type, "ENV,%s", *variable);
	mgmt_notify(mgmt, type, "ENV,END");
}

static void log_refusal(const struct mgmt *mgmt, const char *why)
{
	if (log_limit_allows(&refusal_limit, uv_now(mgmt->daemon->loop)))
		log_warn("a management client is refused: %s", why);
}

static void accept_client(struct mgmt_client *client)
{
	log_detail("a management client has connected");
	client->authenticated = true;
	stream_trust(client->stream);
	DL_APPEND(client->mgmt->clients, client);
	stream_line(client->stream,
		    ">INFO:OpenVPN Management Interface Version %d -- type 'help' for more info",
		    MANAGEMENT_VERSION);
	mgmt_send_request(client);
	mgmt_send_key_request(client);
}

static void prompt(struct mgmt_client *client)
{
	stream_write(client->stream, PASSWORD_PROMPT, strlen(PASSWORD_PROMPT));
}

static bool is_password(const struct config *config, const char *line)
{
	const char *password = config->management_password.text ?: "";
	size_t len = strcspn(password, "\r\n");

	return len && strlen(line) == len && !CRYPTO_memcmp(line, password, len);
}

/* Privileged clients have their own rate limit, so that other users cannot lock them out. */
static void check_password(struct mgmt_client *client, const char *line)
{
	uint64_t *expiry = &client->mgmt->guesses_expire[client->privileged];
	uint64_t now = uv_now(client->mgmt->daemon->loop);

	if (*expiry > now + (GUESS_BURST - 1) * GUESS_INTERVAL_MS) {
		log_refusal(client->mgmt, "too many wrong passwords have been tried");
		reply_error(client, "too many wrong passwords; try again later");
		stream_finish(client->stream);
		return;
	}
	if (is_password(client->mgmt->daemon->config, line)) {
		reply_success(client, "password is correct");
		accept_client(client);
		return;
	}
	*expiry = MAX(*expiry, now) + GUESS_INTERVAL_MS;
	log_refusal(client->mgmt, "wrong password");
	if (++client->wrong_passwords < PASSWORD_TRIES)
		prompt(client);
	else
		stream_finish(client->stream);
}

static void on_line(void *arg, char *line)
{
	struct mgmt_client *client = arg;

	if (!line)
		reply_error(client, "a line may have %d bytes", STREAM_MAX_LINE);
	else if (!client->authenticated)
		check_password(client, line);
	else if (client->client_auth.reading)
		mgmt_client_auth_add_line(client, line);
	else if (client->key_input.finish)
		mgmt_key_input_add_line(client, line);
	else
		command_run(client, line);
}

static bool is_privileged(const struct mgmt *mgmt, uid_t uid)
{
	return !uid || uid == mgmt->owner_uid;
}

/* Returns why the client may not connect, or NULL. @uid is -1 if its user is not known. */
static const char *check_access(const struct mgmt *mgmt,
				const struct stream *stream, uid_t uid)
{
	bool has_user = mgmt->client_uid != (uid_t)-1;
	bool has_group = mgmt->client_gid != (gid_t)-1;
	struct ucred cred;

	if ((has_user && uid != mgmt->client_uid) ||
	    (has_group && (!stream_credentials(stream, &cred) || cred.gid != mgmt->client_gid)))
		return "it is not of management-client-user or -group";

	/* Unlike a Unix socket, a loopback port has no file mode to keep other users out. */
	if (has_user || !mgmt->on_loopback || is_privileged(mgmt, uid) ||
	    mgmt->daemon->config->management_password.text)
		return NULL;
	if (uid == (uid_t)-1)
		return "its user cannot be found, as when it has hung up already; give 'management' a password file, or use a Unix socket";
	return "it is another user's; name that user in 'management-client-user', or give 'management' a password file";
}

static void *on_opened(void *owner, struct stream *stream)
{
	uid_t uid = stream_peer_user(stream);
	struct mgmt *mgmt = owner;
	const char *refusal = check_access(mgmt, stream, uid);
	struct mgmt_client *client;

	if (refusal) {
		log_refusal(mgmt, refusal);
		return NULL;
	}
	client = calloc(1, sizeof(*client));
	if (!client)
		return NULL;
	client->mgmt = mgmt;
	client->stream = stream;
	client->privileged = is_privileged(mgmt, uid);
	if (mgmt->daemon->config->management_password.text)
		prompt(client);
	else
		accept_client(client);
	return client;
}

static void on_last_client_closed(struct mgmt *mgmt)
{
	const struct daemon *daemon = mgmt->daemon;

	if (daemon->config->management_forget_disconnect)
		mgmt_forget_passwords(mgmt);
	if (daemon->config->management_signal && daemon->role_state)
		raise(SIGUSR1);
}

static void on_closed(void *arg)
{
	struct mgmt_client *client = arg;
	struct mgmt *mgmt = client->mgmt;

	if (client->authenticated) {
		DL_DELETE(mgmt->clients, client);
		if (client->notify_backlog > MAX_NOTIFY_BACKLOG)
			log_warn("a management client is dropped: it does not read its notices");
		else
			log_detail("a management client has disconnected");
		if (!mgmt->clients)
			on_last_client_closed(mgmt);
	}
	status_cancel(client->status);
	client_cursor_stop(&client->bytecount_cursor);
	timer_free(client->bytecount);
	free(client->client_auth.config);
	free(client->key_input.text);
	free(client);
}

static bool start_server(struct mgmt *mgmt, int fd)
{
	static const struct stream_events events = { on_opened, on_line, on_closed };

	mgmt->server = stream_server_new(mgmt->daemon->loop, fd, &events, mgmt);
	return mgmt->server;
}

static bool is_loopback(int fd)
{
	union ovpn_endpoint address = {};
	socklen_t len = sizeof(address);
	struct ovpn_ip ip;

	if (getsockname(fd, &address.sa, &len))
		return true;
	address = endpoint_from_sockaddr(&address.sa);
	ip = ip_of_endpoint(&address);
	if (ip.family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&ip.v6);
	return ntohl(ip.v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Only a loopback port refuses other users by default: any other is meant for other hosts. */
static bool start_tcp_server(struct mgmt *mgmt, const char *host)
{
	const struct config *config = mgmt->daemon->config;
	int fd = listen_tcp(SERVICE_NAME, host, config->management_port);

	mgmt->on_loopback = is_loopback(fd);
	return start_server(mgmt, fd);
}

/* To let in another user than root, or a group, check_access() takes the place of the mode. */
static bool start_unix_server(struct mgmt *mgmt, const char *path)
{
	const struct config *config = mgmt->daemon->config;
	const char *user = config->management_client_user;
	bool is_shared = user ? strcmp(user, "root") != 0 : config->management_client_group != NULL;

	privsep_allow_output(path, 0600);
	return start_server(mgmt, listen_path(SERVICE_NAME, path, is_shared ? 0777 : 0600));
}

static bool listens_in_tunnel(const struct config *config)
{
	return !config->management_unix && !strcmp(config->management, "tunnel");
}

void mgmt_listen_in_tunnel(struct mgmt *mgmt, const struct ovpn_ip *address)
{
	const struct config *config = mgmt->daemon->config;

	if (!listens_in_tunnel(config) || !address->family ||
	    (mgmt->server &&
	     !strcmp(ip_text(address).s, ip_text(&mgmt->tunnel_address).s)))
		return;
	stream_server_free(mgmt->server);
	mgmt->tunnel_address = *address;
	start_tcp_server(mgmt, ip_text(address).s);
}

static bool find_accounts(struct mgmt *mgmt, const char *user, const char *group)
{
	const struct passwd *user_entry = user ? getpwnam(user) : NULL;
	const struct group *group_entry = group ? getgrnam(group) : NULL;

	if ((user && !user_entry) || (group && !group_entry)) {
		log_error("the management client's user or group does not exist");
		return false;
	}
	mgmt->client_uid = user ? user_entry->pw_uid : (uid_t)-1;
	mgmt->client_gid = group ? group_entry->gr_gid : (gid_t)-1;
	return true;
}

bool mgmt_open(struct mgmt *mgmt, struct daemon *daemon)
{
	const struct config *config = daemon->config;

	mgmt->daemon = daemon;
	mgmt->owner_uid = geteuid();
	mgmt->hold_flag = config->management_hold;
	history_add_state(mgmt, &(struct state_change){ .name = "CONNECTING" });
	if (!find_accounts(mgmt, config->management_client_user,
			   config->management_client_group))
		return false;
	if (config->management_unix)
		return start_unix_server(mgmt, config->management);
	return listens_in_tunnel(config) || start_tcp_server(mgmt, config->management);
}

void mgmt_close(struct mgmt *mgmt)
{
	const struct config *config = mgmt->daemon->config;

	if (mgmt->daemon->failed && *mgmt->last_error)
		mgmt_notify(mgmt, "FATAL", "%s", mgmt->last_error);
	if (mgmt->server && config->management_unix)
		privsep_remove(config->management);
	stream_server_free(mgmt->server);
	mgmt_request_password(mgmt, NULL);
	for (size_t i = 0; i < HISTORY_TYPES; i++)
		history_free(&mgmt->history[i]);
}
