// SPDX-License-Identifier: MIT
/* Sends and receives UDP datagrams, each with its local address and other ancillary data. */
#include <errno.h>
#include <netinet/udp.h>
#include <string.h>

#include "transport/proxy.h"
#include "transport/udp.h"

struct msghdr udp_msg_init(struct udp_msg_storage *storage, void *buffer, size_t size)
{
	storage->iov = (struct iovec){ buffer, size };
	return (struct msghdr){
		.msg_name = &storage->address,
		.msg_namelen = sizeof(storage->address),
		.msg_iov = &storage->iov,
		.msg_iovlen = 1,
		.msg_control = storage->control,
		.msg_controllen = sizeof(storage->control),
	};
}

static bool cmsg_is(const struct cmsghdr *header, int level, int type)
{
	return header->cmsg_level == level && header->cmsg_type == type;
}

struct udp_meta udp_msg_parse(struct msghdr *message)
{
	struct udp_meta meta = {
		.path.remote = endpoint_from_sockaddr(message->msg_name),
	};
	struct in6_pktinfo ipv6;
	struct in_pktinfo ipv4;
	int number;

	for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c;
	     c = CMSG_NXTHDR(message, c)) {
		if (cmsg_is(c, SOL_IP, IP_PKTINFO)) {
			memcpy(&ipv4, CMSG_DATA(c), sizeof(ipv4));
			meta.path.local.family = AF_INET;
			meta.path.local.v4 = ipv4.ipi_spec_dst;
		} else if (cmsg_is(c, SOL_IPV6, IPV6_PKTINFO)) {
			memcpy(&ipv6, CMSG_DATA(c), sizeof(ipv6));
			meta.path.local = ip_unmap(&ipv6.ipi6_addr);
		} else if (cmsg_is(c, SOL_IP, IP_TOS)) {
			meta.dsfield = *CMSG_DATA(c);
		} else if (cmsg_is(c, SOL_IPV6, IPV6_TCLASS)) {
			memcpy(&number, CMSG_DATA(c), sizeof(number));
			meta.dsfield = number;
		} else if (cmsg_is(c, SOL_UDP, UDP_GRO)) {
			memcpy(&number, CMSG_DATA(c), sizeof(number));
			meta.segment_len = number;
		}
	}
	return meta;
}

void udp_ready(void *arg)
{
	struct transport *transport = arg;

	for (int i = 0; i < TRANSPORT_BUDGET && !transport->reader; i++) {
		uint8_t buffer[PROTO_MAX_PACKET], *packet = buffer;
		struct udp_msg_storage storage;
		struct msghdr message = udp_msg_init(&storage, buffer, sizeof(buffer));
		ssize_t got = recvmsg(transport->fd, &message, 0);
		struct udp_meta meta;
		size_t len = got;

		if (got < 0)
			return;
		if (message.msg_flags & MSG_TRUNC)
			continue;
		meta = udp_msg_parse(&message);
		if (!transport->relay ||
		    relay_strip_header(transport->relay, &meta.path, &packet, &len))
			transport->events->packet(transport->owner, packet, len, &meta.path);
	}
	if (transport->reader)
		transport->reader(transport);
}

static void put_cmsg(struct msghdr *message, int level, int type,
		     const void *data, size_t len)
{
	struct cmsghdr *header = message->msg_control + message->msg_controllen;

	memset(header, 0, CMSG_SPACE(len));
	header->cmsg_level = level;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(len);
	memcpy(CMSG_DATA(header), data, len);
	message->msg_controllen += CMSG_SPACE(len);
}

static void put_pktinfo(struct msghdr *message, const struct ovpn_ip *source)
{
	const union ovpn_endpoint *to = message->msg_name;

	if (to->sa.sa_family == AF_INET) {
		struct in_pktinfo info = { .ipi_spec_dst = source->v4 };

		put_cmsg(message, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	} else {
		struct in6_pktinfo info = {
			.ipi6_addr = ip_map(source),
			.ipi6_ifindex = to->v6.sin6_scope_id,
		};

		put_cmsg(message, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
}

int udp_send_meta(struct transport *transport, const struct udp_meta *meta,
		  const uint8_t *data, size_t len)
{
	struct udp_msg_storage storage;
	struct msghdr message = udp_msg_init(&storage, (void *)data, len);
	int dsfield = meta->dsfield;

	storage.address = endpoint_for_family(&meta->path.remote, transport->family);
	message.msg_namelen = ovpn_endpoint_len(&storage.address);
	message.msg_controllen = 0;

	if (meta->path.local.family)
		put_pktinfo(&message, &meta->path.local);
	if (dsfield && meta->path.remote.sa.sa_family == AF_INET)
		put_cmsg(&message, SOL_IP, IP_TOS, &dsfield, sizeof(dsfield));
	else if (dsfield)
		put_cmsg(&message, SOL_IPV6, IPV6_TCLASS, &dsfield, sizeof(dsfield));
	if (meta->segment_len) {
		uint16_t datagram_len = meta->segment_len + transport_relay_overhead(transport);

		put_cmsg(&message, SOL_UDP, UDP_SEGMENT, &datagram_len, sizeof(datagram_len));
	}
	if (transport->relay)
		return relay_send(transport, &message, meta->segment_len ?: len) < 0 ? -errno : 0;
	return sendmsg(transport->fd, &message, 0) < 0 ? -errno : 0;
}

int udp_send(struct transport *transport, const struct path *path,
	     const uint8_t *packet, size_t len)
{
	return udp_send_meta(transport, &(struct udp_meta){ .path = *path }, packet, len);
}
