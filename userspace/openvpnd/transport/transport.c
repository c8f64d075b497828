// SPDX-License-Identifier: MIT
/* Opens and closes a transport's socket, and sets its options. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "transport/proxy.h"
#include "transport/tcp.h"
#include "transport/transport.h"
#include "transport/udp.h"

int socket_set_int(int fd, int level, int name, unsigned int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/*
 * Applies 'mtu-disc'. The IPV6_PMTUDISC_* values equal the IP_PMTUDISC_* ones. Without the
 * option, a long datagram is fragmented rather than lost.
 */
static int set_mtu_discovery(int fd, bool ipv6, const struct transport_spec *spec)
{
	static const int values[] = {
		[MTU_DISCOVERY_DEFAULT] = IP_PMTUDISC_DONT,
		[MTU_DISCOVERY_NO] = IP_PMTUDISC_DONT,
		[MTU_DISCOVERY_MAYBE] = IP_PMTUDISC_WANT,
		[MTU_DISCOVERY_YES] = IP_PMTUDISC_DO,
	};
	enum mtu_discovery wanted = spec->config->mtu_disc;

	if (spec->tcp && wanted == MTU_DISCOVERY_DEFAULT)
		return 0;
	return socket_set_int(fd, SOL_IP, IP_MTU_DISCOVER, values[wanted]) ||
	       (ipv6 && socket_set_int(fd, SOL_IPV6, IPV6_MTU_DISCOVER, values[wanted]));
}

/* Accepted sockets inherit these options from the listener. */
static int set_options(int fd, const struct transport_spec *spec,
		       struct errmsg *cause)
{
	const struct config *config = spec->config;
	bool ipv6 = spec->local.sa.sa_family == AF_INET6;
	int err = 0;

	if (config->mark && socket_set_int(fd, SOL_SOCKET, SO_MARK, config->mark))
		return errmsg_set(cause, "cannot set 'mark %u': %m", config->mark);
	if (config->bind_dev &&
	    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, config->bind_dev,
		       strlen(config->bind_dev)))
		return errmsg_set(cause, "cannot set 'bind-dev %s': %m",
				  config->bind_dev);

	if (ipv6)
		err = socket_set_int(fd, SOL_IPV6, IPV6_V6ONLY, config->bind_ipv6_only);
	if (spec->tcp)
		err |= socket_set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1) |
		       socket_set_int(fd, SOL_TCP, TCP_NODELAY, 1);
	else if (ipv6)
		err |= socket_set_int(fd, SOL_IPV6, IPV6_RECVPKTINFO, 1);
	else
		err |= socket_set_int(fd, SOL_IP, IP_PKTINFO, 1);
	err |= set_mtu_discovery(fd, ipv6, spec);
	return err ? errmsg_set(cause, "cannot set up the socket: %m") : 0;
}

static void size_buffer(int fd, int forced, int capped, unsigned int size)
{
	/* The SO_*BUFFORCE options are refused in a user namespace. */
	if (size && socket_set_int(fd, SOL_SOCKET, forced, size))
		socket_set_int(fd, SOL_SOCKET, capped, size);
}

void transport_size_buffers(struct transport *transport,
			    const struct config *config)
{
	size_buffer(transport->fd, SO_SNDBUFFORCE, SO_SNDBUF, config->sndbuf);
	size_buffer(transport->fd, SO_RCVBUFFORCE, SO_RCVBUF, config->rcvbuf);
	transport->has_sndbuf |= config->sndbuf > 0;
	transport->has_rcvbuf |= config->rcvbuf > 0;
}

void transport_default_buffers(struct transport *transport, unsigned int sndbuf,
			       unsigned int rcvbuf)
{
	if (!transport->has_sndbuf)
		size_buffer(transport->fd, SO_SNDBUFFORCE, SO_SNDBUF, sndbuf);
	if (!transport->has_rcvbuf)
		size_buffer(transport->fd, SO_RCVBUFFORCE, SO_RCVBUF, rcvbuf);
}

struct transport *transport_adopt(uv_loop_t *loop, int fd, int family,
				  event_fn ready)
{
	struct transport *transport = calloc(1, sizeof(*transport));

	if (transport)
		transport->watch = watch_new(loop, fd, UV_READABLE, ready, transport);
	if (!transport || !transport->watch) {
		free(transport);
		close(fd);
		return NULL;
	}
	transport->loop = loop;
	transport->fd = fd;
	transport->family = family;
	return transport;
}

static int start(struct transport *transport, const struct transport_spec *spec,
		 struct errmsg *cause)
{
	const union ovpn_endpoint *local = &spec->local, *remote = &spec->remote;

	if (bind(transport->fd, &local->sa, ovpn_endpoint_len(local)))
		return errmsg_set(cause, "cannot bind to %s: %s",
				  endpoint_text(local).s, strerror(errno));
	if (!spec->tcp)
		return 0;
	if (!remote->sa.sa_family)
		return listen(transport->fd, SOMAXCONN) ?
		       errmsg_set(cause, "cannot listen: %m") : 0;

	if (connect(transport->fd, &remote->sa, ovpn_endpoint_len(remote)) &&
	    errno != EINPROGRESS)
		return errmsg_set(cause, "cannot connect: %m");
	transport->path.remote = *remote;
	transport->connecting = true;
	watch_set(transport->watch, UV_WRITABLE);
	return 0;
}

static event_fn handler_for(const struct transport_spec *spec)
{
	if (!spec->tcp)
		return udp_ready;
	return spec->remote.sa.sa_family ? tcp_stream_ready : tcp_listener_ready;
}

struct transport *transport_open(const struct transport_spec *spec,
				 struct errmsg *cause)
{
	int type = spec->tcp ? SOCK_STREAM : SOCK_DGRAM;
	int family = spec->local.sa.sa_family;
	int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct transport *transport = NULL;

	if (fd >= 0)
		transport = transport_adopt(spec->loop, fd, family, handler_for(spec));
	if (!transport) {
		errmsg_set(cause, "cannot open a socket: %m");
		return NULL;
	}

	transport->tcp = spec->tcp;
	transport->events = spec->events;
	transport->owner = spec->owner;
	transport_size_buffers(transport, spec->config);
	if (set_options(fd, spec, cause) || start(transport, spec, cause)) {
		transport_close(transport);
		return NULL;
	}
	return transport;
}

void transport_close(struct transport *transport)
{
	if (!transport)
		return;
	transport_proxy_free(transport);
	timer_free(transport->pause);
	watch_free(transport->watch);
	close(transport->fd);
	free(transport);
}

int transport_send(struct transport *transport, const struct path *path,
		   const uint8_t *packet, size_t len)
{
	if (transport->tcp)
		return tcp_send(transport, packet, len);
	return udp_send(transport, path, packet, len);
}

bool transport_hand_over(struct transport *transport)
{
	if (!transport->tcp)
		return true;
	if (!transport->reading || transport->record_have)
		return false;
	transport->reading = false;
	watch_set(transport->watch, 0);
	return true;
}
