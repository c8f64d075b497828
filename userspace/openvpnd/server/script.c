// SPDX-License-Identifier: MIT
/* Builds the environment of a client's hooks, and handles their temporary files. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/textfile.h"
#include "server/auth_token.h"
#include "server/script.h"
#include "server/server.h"

/* The year 2000, which every file system can hold. */
#define BACKDATE 946684800

static void add_addresses(const struct instance *instance, struct env *env)
{
	const struct instance_address *ipv4 = &instance->addresses.vpn[INSTANCE_IPV4];
	const struct instance_address *ipv6 = &instance->addresses.vpn[INSTANCE_IPV6];
	bool subnet = instance_config(instance)->topology == TOPOLOGY_SUBNET;

	env_set_ip(env, "ifconfig_pool_remote_ip", &ipv4->ip);
	env_set_ip(env, subnet ? "ifconfig_pool_netmask" : "ifconfig_pool_local_ip",
		   &ipv4->remote_netmask);
	env_set_ip(env, "ifconfig_pool_remote_ip6", &ipv6->ip);
	env_set_ip(env, "ifconfig_pool_local_ip6", &ipv6->remote_netmask);
	if (ipv6->ip.family)
		env_set(env, "ifconfig_pool_ip6_netbits", "%u", ipv6->netbits);
}

static void add_client_variables(const struct instance *instance, struct env *env)
{
	const struct connection *connection = instance->connection;
	struct tm local;
	char text[32];

	env_set(env, "common_name", "%s", instance_name(instance));
	env_set_endpoint(env, "trusted", &connection->path.remote);
	add_addresses(instance, env);
	strftime(text, sizeof(text), "%F %T", localtime_r(&instance->since, &local));
	env_set(env, "time_ascii", "%s", text);
	env_set(env, "time_unix", "%lld", (long long)instance->since);
	if (!instance_is_down(instance))
		return;

	env_set(env, "time_duration", "%lld", (long long)(time(NULL) - instance->since));
	env_set(env, "bytes_received", "%" PRIu64, connection->traffic.link_rx_bytes);
	env_set(env, "bytes_sent", "%" PRIu64, connection->traffic.link_tx_bytes);
}

struct env *script_env(const struct instance *instance)
{
	struct env *env;

	if (instance->connect_hook.disconnect_env || !instance->connection)
		return env_copy(instance->connect_hook.disconnect_env);

	env = daemon_env(instance->server->daemon, instance_config(instance));
	connection_fill_env(instance->connection, env);
	if (instance->username)
		env_set(env, "username", "%s", instance->username);
	if (instance->config)
		add_client_variables(instance, env);
	auth_token_fill_env(instance, env);
	return env;
}

enum step_result script_run(struct instance *instance, struct hook_spec spec)
{
	enum step_result result;
	struct env *env;

	spec.config = instance_config(instance);
	if (!(hook_handlers(spec.type, spec.config) & (spec.handlers ?: ~0U)))
		return STEP_NEXT;
	env = script_env(instance);
	spec.env = env;
	result = instance_run_hook(instance, spec);
	env_free(env);
	return result;
}

void script_warn(void *instance, int status, const char *outcome)
{
	if (status)
		log_warn("%s: %s", instance_name(instance), outcome);
}

struct tempfile *script_file_new(const struct instance *instance, const char *purpose,
				 const char *content)
{
	return tempfile_new(instance_config(instance)->tmp_dir, purpose, content);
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
