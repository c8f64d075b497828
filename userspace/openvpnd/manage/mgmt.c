// SPDX-License-Identifier: MIT
/* Who may use the management interface, and how notices reach them. */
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
#include "privsep/privsep.h"
#include "util/log.h"

#define WHAT			"the management interface"
#define PASSWORD_PROMPT		"ENTER PASSWORD:"
#define PASSWORD_TRIES		3
/* Over all connections, this many wrong ones at once, and then one in each interval. */
#define GUESS_BURST		10
#define GUESS_INTERVAL_MS	(2 * MSEC_PER_SEC)
#define MAX_UNREAD_NOTICES	(8 << 20)

static struct log_limit refusals;

void session_notify(struct session *session, const char *type, const char *text)
{
	size_t backlog = stream_backlog(session->stream);

	/* The answer to a command may be larger, and does not count. */
	session->unread_notices = MIN(session->unread_notices, backlog);
	if (session->unread_notices > MAX_UNREAD_NOTICES) {
		stream_abort(session->stream);
		return;
	}
	stream_line(session->stream, ">%s:%s", type, text);
	session->unread_notices += stream_backlog(session->stream) - backlog;
}

void mgmt_notify(struct mgmt *mgmt, const char *type, const char *format, ...)
{
	char text[STREAM_MAX_LINE];
	struct session *session;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_sanitize(text);
	DL_FOREACH(mgmt->sessions, session)
		session_notify(session, type, text);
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
	if (log_limit_allows(&refusals, uv_now(mgmt->daemon->loop)))
		log_warn("a management client is refused: %s", why);
}

static void admit(struct session *session)
{
	log_detail("a management client has connected");
	session->admitted = true;
	stream_trust(session->stream);
	DL_APPEND(session->mgmt->sessions, session);
	stream_line(session->stream,
		    ">INFO:OpenVPN Management Interface Version %d -- type 'help' for more info",
		    MANAGEMENT_VERSION);
	waiting_remind(session);
}

static void prompt(struct session *session)
{
	stream_write(session->stream, PASSWORD_PROMPT, strlen(PASSWORD_PROMPT));
}

static bool is_password(const struct config *config, const char *line)
{
	const char *password = config->management_password.text ?: "";
	size_t len = strcspn(password, "\r\n");

	return len && strlen(line) == len && !CRYPTO_memcmp(line, password, len);
}

/* The owner's guesses are counted apart, so that nobody else can lock it out. */
static void check_password(struct session *session, const char *line)
{
	uint64_t *expiry = &session->mgmt->guesses_expire[session->is_owners];
	uint64_t now = uv_now(session->mgmt->daemon->loop);

	if (*expiry > now + (GUESS_BURST - 1) * GUESS_INTERVAL_MS) {
		log_refusal(session->mgmt, "too many wrong passwords have been tried");
		reply_error(session, "too many wrong passwords; try again later");
		stream_finish(session->stream);
		return;
	}
	if (is_password(session->mgmt->daemon->config, line)) {
		reply_success(session, "password is correct");
		admit(session);
		return;
	}
	*expiry = MAX(*expiry, now) + GUESS_INTERVAL_MS;
	log_refusal(session->mgmt, "wrong password");
	if (++session->wrong_passwords < PASSWORD_TRIES)
		prompt(session);
	else
		stream_finish(session->stream);
}

static void on_line(void *arg, char *line)
{
	struct session *session = arg;

	if (!line)
		reply_error(session, "a line may have %d bytes", STREAM_MAX_LINE);
	else if (!session->admitted)
		check_password(session, line);
	else if (session->verdict.open)
		clients_take_line(session, line);
	else
		command_run(session, line);
}

static bool is_owner(const struct mgmt *mgmt, uid_t uid)
{
	return !uid || uid == mgmt->owner;
}

/* Why it may not connect, or NULL. @uid is -1 if it is not known. */
static const char *find_objection(const struct mgmt *mgmt,
				  const struct stream *stream, uid_t uid)
{
	bool names_user = mgmt->client_uid != (uid_t)-1;
	bool names_group = mgmt->client_gid != (gid_t)-1;
	struct ucred who;

	if ((names_user && uid != mgmt->client_uid) ||
	    (names_group && (!stream_credentials(stream, &who) || who.gid != mgmt->client_gid)))
		return "it is not of management-client-user or -group";

	/* A loopback port has no mode to keep other users out, as a Unix socket has. */
	if (names_user || !mgmt->on_loopback || is_owner(mgmt, uid) ||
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
	const char *objection = find_objection(mgmt, stream, uid);
	struct session *session;

	if (objection) {
		log_refusal(mgmt, objection);
		return NULL;
	}
	session = calloc(1, sizeof(*session));
	if (!session)
		return NULL;
	session->mgmt = mgmt;
	session->stream = stream;
	session->is_owners = is_owner(mgmt, uid);
	if (mgmt->daemon->config->management_password.text)
		prompt(session);
	else
		admit(session);
	return session;
}

static void last_session_left(struct mgmt *mgmt)
{
	const struct daemon *daemon = mgmt->daemon;

	if (daemon->config->management_forget_disconnect)
		waiting_forget_passwords(mgmt);
	if (daemon->config->management_signal && daemon->role_state)
		raise(SIGUSR1);
}

static void on_closed(void *arg)
{
	struct session *session = arg;
	struct mgmt *mgmt = session->mgmt;

	if (session->admitted) {
		DL_DELETE(mgmt->sessions, session);
		if (session->unread_notices > MAX_UNREAD_NOTICES)
			log_warn("a management client is dropped: it does not read its notices");
		else
			log_detail("a management client has disconnected");
		if (!mgmt->sessions)
			last_session_left(mgmt);
	}
	timer_free(session->bytecount);
	free(session->verdict.config);
	free(session);
}

static bool serve(struct mgmt *mgmt, int fd)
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

/* Whoever names another address than loopback means other hosts to connect. */
static bool serve_tcp(struct mgmt *mgmt, const char *host)
{
	const struct config *config = mgmt->daemon->config;
	int fd = listen_tcp(WHAT, host, config->management_port);

	mgmt->on_loopback = is_loopback(fd);
	return serve(mgmt, fd);
}

/* If the config names who may connect, find_objection() keeps the others out. */
static bool serve_path(struct mgmt *mgmt, const char *path)
{
	const struct config *config = mgmt->daemon->config;
	bool names_who = config->management_client_user || config->management_client_group;

	privsep_allow_output(path, 0600);
	return serve(mgmt, listen_path(WHAT, path, names_who ? 0777 : 0600));
}

static bool listens_in_tunnel(const struct config *config)
{
	return !config->management_unix && !strcmp(config->management, "tunnel");
}

void mgmt_follow_tunnel(struct mgmt *mgmt, const struct ovpn_ip *address)
{
	const struct config *config = mgmt->daemon->config;

	if (!listens_in_tunnel(config) || !address->family ||
	    (mgmt->server &&
	     !strcmp(ip_text(address).s, ip_text(&mgmt->tunnel_address).s)))
		return;
	stream_server_free(mgmt->server);
	mgmt->tunnel_address = *address;
	serve_tcp(mgmt, ip_text(address).s);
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
	mgmt->owner = geteuid();
	mgmt->holds = config->management_hold;
	history_add_state(mgmt, &(struct state_change){ .name = "CONNECTING" });
	if (!find_accounts(mgmt, config->management_client_user,
			   config->management_client_group))
		return false;
	if (config->management_unix)
		return serve_path(mgmt, config->management);
	return listens_in_tunnel(config) || serve_tcp(mgmt, config->management);
}

void mgmt_close(struct mgmt *mgmt)
{
	const struct config *config = mgmt->daemon->config;

	if (mgmt->daemon->failed && *mgmt->last_error)
		mgmt_notify(mgmt, "FATAL", "%s", mgmt->last_error);
	if (mgmt->server && config->management_unix)
		privsep_remove(config->management);
	stream_server_free(mgmt->server);
	waiting_ask(mgmt, NULL);
	for (size_t i = 0; i < TOPICS; i++)
		history_free(&mgmt->history[i]);
}
