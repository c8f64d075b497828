// SPDX-License-Identifier: MIT
/* Datagrams, each with the local address that it was sent to or is sent from. */
#include <errno.h>
#include <string.h>

#include "dataplane/transport.h"

/* The data plane may have the kernel add other messages to ours. */
union ancillary {
	struct cmsghdr header;
	char space[256];
};

static struct ovpn_ip dialled_address(struct msghdr *message)
{
	struct in6_pktinfo ipv6;
	struct in_pktinfo ipv4;

	for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c;
	     c = CMSG_NXTHDR(message, c)) {
		if (c->cmsg_level == SOL_IP && c->cmsg_type == IP_PKTINFO) {
			memcpy(&ipv4, CMSG_DATA(c), sizeof(ipv4));
			return (struct ovpn_ip){ .family = AF_INET,
						 .v4 = ipv4.ipi_spec_dst };
		}
		if (c->cmsg_level == SOL_IPV6 && c->cmsg_type == IPV6_PKTINFO) {
			memcpy(&ipv6, CMSG_DATA(c), sizeof(ipv6));
			return ip_unmap(&ipv6.ipi6_addr);
		}
	}
	return (struct ovpn_ip){};
}

void udp_ready(void *arg)
{
	struct transport *transport = arg;

	for (int i = 0; i < TRANSPORT_BUDGET; i++) {
		uint8_t packet[PROTO_MAX_PACKET];
		struct iovec iov = { packet, sizeof(packet) };
		union ancillary ancillary;
		union ovpn_endpoint from;
		struct msghdr message = {
			.msg_name = &from,
			.msg_namelen = sizeof(from),
			.msg_iov = &iov,
			.msg_iovlen = 1,
			.msg_control = &ancillary,
			.msg_controllen = sizeof(ancillary),
		};
		ssize_t len = recvmsg(transport->fd, &message, 0);
		struct path path;

		if (len < 0)
			return;
		if (message.msg_flags & MSG_TRUNC)
			continue;
		path.remote = endpoint_from_sockaddr(&from.sa);
		path.local = dialled_address(&message);
		transport->events->packet(transport->owner, packet, len, &path);
	}
}

static void attach(struct msghdr *message, int level, int type,
		   const void *data, size_t len)
{
	struct cmsghdr *header = message->msg_control;

	header->cmsg_level = level;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(len);
	memcpy(CMSG_DATA(header), data, len);
	message->msg_controllen = CMSG_SPACE(len);
}

int udp_send(struct transport *transport, const struct path *path,
	     const uint8_t *packet, size_t len)
{
	union ovpn_endpoint to = endpoint_for_family(&path->remote,
						     transport->family);
	struct iovec iov = { (void *)packet, len };
	union ancillary ancillary = { .space = {} };
	struct msghdr message = {
		.msg_name = &to,
		.msg_namelen = ovpn_endpoint_len(&to),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &ancillary,
	};

	if (path->local.family && transport->family == AF_INET) {
		struct in_pktinfo info = { .ipi_spec_dst = path->local.v4 };

		attach(&message, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	} else if (path->local.family) {
		struct in6_pktinfo info = {
			.ipi6_addr = ip_map(&path->local),
			.ipi6_ifindex = to.v6.sin6_scope_id,
		};

		attach(&message, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
	return sendmsg(transport->fd, &message, 0) < 0 ? -errno : 0;
}
