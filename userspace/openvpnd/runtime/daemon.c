// SPDX-License-Identifier: MIT
/* Reports state, drops privileges and builds the common hook variables, for both roles. */
#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "plugin/plugin.h"
#include "privsep/privsep.h"
#include "runtime/daemon.h"
#include "runtime/service.h"
#include "util/log.h"

struct device_name daemon_device(const struct daemon *daemon)
{
	return tunnel_device_name(daemon->dataplane, daemon->config);
}

struct client_list *daemon_client_list(const struct daemon *daemon)
{
	if (!daemon->role_state || !daemon->role->client_list)
		return NULL;
	return daemon->role->client_list(daemon->role_state);
}

struct connection *daemon_connection(const struct daemon *daemon)
{
	if (!daemon->role_state || !daemon->role->connection)
		return NULL;
	return daemon->role->connection(daemon->role_state);
}

void daemon_set_state(struct daemon *daemon, const struct state_change *change)
{
	if (daemon->mgmt_ops)
		daemon->mgmt_ops->state(daemon->mgmt_ops, change);
}

void daemon_notify(struct daemon *daemon, const char *type, const char *format, ...)
{
	char text[2048];
	va_list args;

	if (!daemon->mgmt_ops)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	daemon->mgmt_ops->notify(daemon->mgmt_ops, type, text);
	explicit_bzero(text, sizeof(text));
}

static bool watch_privsep(struct daemon *daemon)
{
	if (daemon->privsep_watch || privsep_descriptor() < 0)
		return true;
	daemon->privsep_watch = watch_new(daemon->loop, privsep_descriptor(), UV_DISCONNECT,
					  daemon->privsep_lost, daemon);
	if (!daemon->privsep_watch)
		log_error("out of memory");
	return daemon->privsep_watch;
}

bool daemon_drop_privileges(struct daemon *daemon)
{
	service_detach();
	if (plugins_drop_privileges() && privileges_drop(&daemon->privileges) &&
	    watch_privsep(daemon))
		return true;
	daemon->failed = true;
	return false;
}

void daemon_set_connected(struct daemon *daemon, const struct config *config,
			  const struct transport *transport, const struct path *path)
{
	struct state_change change = {
		.name = "CONNECTED",
		.detail = "SUCCESS",
		.ipv4 = config->ifconfig_local,
		.ipv6 = config->ifconfig_ipv6.ip,
	};
	socklen_t len = sizeof(change.local);

	if (path)
		change.remote = path->remote;
	if (transport && transport->tcp)
		getsockname(transport->fd, &change.local.sa, &len);
	daemon_set_state(daemon, &change);
}

bool daemon_init_completed(struct daemon *daemon, const struct config *config,
			   const struct transport *transport, const struct path *path)
{
	daemon->refused = false;
	service_status("Initialization Sequence Completed");
	if (!daemon_drop_privileges(daemon))
		return false;
	log_event("Initialization Sequence Completed");
	service_ready();
	daemon_set_connected(daemon, config, transport, path);
	return true;
}

bool daemon_hold(struct daemon *daemon, unsigned int seconds, event_fn resume, void *arg)
{
	if (!daemon->mgmt_ops || !daemon->mgmt_ops->hold(daemon->mgmt_ops, seconds))
		return false;
	daemon->resume = resume;
	daemon->resume_arg = arg;
	/* A management client may wait for our start-up to end before it connects. */
	service_ready();
	return true;
}

void daemon_release(struct daemon *daemon)
{
	event_fn resume = daemon->resume;

	daemon->resume = NULL;
	if (resume)
		resume(daemon->resume_arg);
}

/* Sets proto_N, local_N and local_port_N for the Nth connection entry. */
static void set_entry_env(struct env *env, unsigned int number,
			  const struct protocol *protocol, const struct config *config)
{
	bool listens = config->is_server || protocol->tcp_role == TCP_ROLE_SERVER;

	env_set_nth(env, "proto", number, "%s%s%s", protocol->tcp ? "tcp" : "udp",
		    protocol->family == AF_INET6 ? "6" : protocol->family ? "4" : "",
		    !protocol->tcp ? "" : listens ? "-server" : "-client");
	if (config->local)
		env_set_nth(env, "local", number, "%s", config->local);
	if (config->bind || config->is_server)
		env_set_nth(env, "local_port", number, "%u", config->lport);
}

static void set_remotes_env(struct env *env, const struct config *config)
{
	const struct remote *remote;
	unsigned int number = 0;

	DL_FOREACH(config->remotes, remote) {
		set_entry_env(env, ++number, &remote->protocol, remote->config ?: config);
		env_set_nth(env, "remote", number, "%s", remote->host);
		env_set_nth(env, "remote_port", number, "%u", remote->port);
	}
	if (!number) {
		set_entry_env(env, 1, &config->protocol, config);
		env_set(env, "remote_port_1", "%u", config->rport);
	}
}

static struct env *with_setenv(struct env *env, const struct config *config)
{
	const struct variable *variable;

	DL_FOREACH(config->setenv, variable)
		env_set(env, variable->name, "%s", variable->value);
	return env;
}

/* The variables of the daemon, without those of the tunnel. */
static struct env *base_env(void *owner, const struct config *config)
{
	const struct daemon *daemon = owner;
	struct env *env = env_new();

	if (config->config_path)
		env_set(env, "config", "%s", config->config_path);
	env_set(env, "verb", "%u", config->verb);
	env_set(env, "daemon", "%d", config->daemon);
	env_set(env, "daemon_log_redirect", "%d", config->log_path != NULL);
	env_set(env, "daemon_pid", "%d", getpid());
	env_set(env, "daemon_start_time", "%lld", (long long)daemon->started);
	env_set(env, "dev", "%s", daemon_device(daemon).s);
	set_remotes_env(env, daemon->config);
	return with_setenv(env, config);
}

struct env *daemon_env(struct daemon *daemon, const struct config *config)
{
	if (config->is_server && daemon->tunnel.env)
		return with_setenv(env_copy(daemon->tunnel.env), config);
	return base_env(daemon, config);
}

static struct env *connection_env(struct connection_ctx *ctx)
{
	return daemon_env(container_of(ctx, struct daemon, connections), ctx->config);
}

static void on_assign_ip(void *owner, const struct config *config)
{
	daemon_set_state(owner, &(struct state_change){
		.name = "ASSIGN_IP",
		.ipv4 = config->ifconfig_local,
		.ipv6 = config->ifconfig_ipv6.ip,
	});
}

static void on_add_routes(void *owner)
{
	daemon_set_state(owner, &(struct state_change){ .name = "ADD_ROUTES" });
}

static void on_up_down(void *owner, bool up, const struct env *env)
{
	struct mgmt_ops *mgmt_ops = ((struct daemon *)owner)->mgmt_ops;

	if (mgmt_ops)
		mgmt_ops->up_down(mgmt_ops, up, env);
}

static struct dataplane *replace_with_tun(void *owner)
{
	struct daemon *daemon = owner;
	struct dataplane *old = daemon->dataplane, *tun = old->ops->replace_with_tun(old);

	if (!tun)
		return NULL;
	old->ops->close(old);
	daemon->dataplane = tun;
	daemon->connections.dataplane = tun;
	return tun;
}

static const struct tunnel_ops tunnel_ops = {
	.new_env = base_env,
	.report_assign_ip = on_assign_ip,
	.report_add_routes = on_add_routes,
	.up_down = on_up_down,
	.replace_device = replace_with_tun,
};

void daemon_attach(struct daemon *daemon)
{
	daemon->connections = (struct connection_ctx){
		.loop = daemon->loop,
		.config = daemon->config,
		.credentials = &daemon->credentials,
		.dataplane = daemon->dataplane,
		.signer = daemon->signer,
		.new_env = connection_env,
	};
	tunnel_init(&daemon->tunnel, &(struct tunnel_ctx){
		.loop = daemon->loop,
		.config = daemon->config,
		.dataplane = daemon->dataplane,
		.network = daemon->network,
		.ops = &tunnel_ops,
		.owner = daemon,
	});
}

void daemon_set_config(struct daemon *daemon, const struct config *config)
{
	daemon->config = config;
	daemon->connections.config = config;
	daemon->tunnel.ctx.config = config;
}
