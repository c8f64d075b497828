// SPDX-License-Identifier: MIT
/* What a client's hooks are told, and the files through which they answer. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/textfile.h"
#include "server/server.h"

/* The year 2000, which every file system can hold. */
#define BACKDATE 946684800

static void add_addresses(const struct visitor *visitor, struct env *env)
{
	const struct visitor_address *ipv4 = &visitor->addresses[VISITOR_IPV4];
	const struct visitor_address *ipv6 = &visitor->addresses[VISITOR_IPV6];
	bool subnet = visitor_config(visitor)->topology == TOPOLOGY_SUBNET;

	env_set_ip(env, "ifconfig_pool_remote_ip", &ipv4->ip);
	env_set_ip(env, subnet ? "ifconfig_pool_netmask" : "ifconfig_pool_local_ip",
		   &ipv4->far);
	env_set_ip(env, "ifconfig_pool_remote_ip6", &ipv6->ip);
	env_set_ip(env, "ifconfig_pool_local_ip6", &ipv6->far);
	if (ipv6->ip.family)
		env_set(env, "ifconfig_pool_ip6_netbits", "%u", ipv6->bits);
}

static void add_stay(const struct visitor *visitor, struct env *env)
{
	const struct connection *connection = visitor->connection;
	struct tm local;
	char text[32];

	env_set(env, "common_name", "%s", visitor_name(visitor));
	env_set_endpoint(env, "trusted", &connection->path.remote);
	add_addresses(visitor, env);
	strftime(text, sizeof(text), "%F %T", localtime_r(&visitor->since, &local));
	env_set(env, "time_ascii", "%s", text);
	env_set(env, "time_unix", "%lld", (long long)visitor->since);
	if (!visitor->gone)
		return;

	env_set(env, "time_duration", "%lld", (long long)(time(NULL) - visitor->since));
	env_set(env, "bytes_received", "%" PRIu64, connection->traffic.link_rx_bytes);
	env_set(env, "bytes_sent", "%" PRIu64, connection->traffic.link_tx_bytes);
}

struct env *script_env(const struct visitor *visitor)
{
	struct env *env;

	if (visitor->parting_env || !visitor->connection)
		return env_copy(visitor->parting_env);

	env = daemon_env(visitor->server->daemon, visitor_config(visitor));
	connection_fill_env(visitor->connection, env);
	if (visitor->username)
		env_set(env, "username", "%s", visitor->username);
	if (visitor->config)
		add_stay(visitor, env);
	token_fill_env(visitor, env);
	return env;
}

void script_warn(void *visitor, int status, const char *outcome)
{
	if (status)
		log_warn("%s: %s", visitor_name(visitor), outcome);
}

struct tempfile *script_file(const struct visitor *visitor, const char *purpose,
			     const char *content)
{
	return tempfile_new(visitor_config(visitor)->tmp_dir, purpose, content);
}

char *script_file_read(const struct tempfile *file)
{
	const char *problem;

	return textfile_read(file->path, &problem);
}

char script_file_verdict(const struct tempfile *file)
{
	char *text = script_file_read(file);
	char verdict = '\0';

	if (text && *text != '\n')
		verdict = *text;
	textfile_free(text);
	return verdict;
}

bool script_file_backdate(const struct tempfile *file)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = BACKDATE } };

	return !utimensat(AT_FDCWD, file->path, times, AT_SYMLINK_NOFOLLOW);
}

bool script_file_is_unused(const struct tempfile *file)
{
	struct stat status;

	return !stat(file->path, &status) && !status.st_size && status.st_mtime == BACKDATE;
}

void script_file_drop(struct tempfile **file)
{
	tempfile_put(*file);
	*file = NULL;
}
