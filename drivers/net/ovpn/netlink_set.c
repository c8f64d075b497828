// SPDX-License-Identifier: GPL-2.0
/* The "ovpn-dco" commands that change something. */

#include <linux/file.h>

#include "device.h"
#include "netlink.h"
#include "tx.h"

/* NEW_PEER and SET_PEER have these in common, under different numbers. */
struct ovpn_peer_attrs {
	const struct nlattr *id;
	const struct nlattr *socket;
	const struct nlattr *remote;
	const struct nlattr *local;
	const struct nlattr *ipv4;
	const struct nlattr *ipv6;
	const struct nlattr *options;
};

/* Reads 4 or 16 bytes, if the attribute is there. 0.0.0.0 is no address. */
void ovpn_nl_get_address(const struct nlattr *attr, struct in6_addr *addr)
{
	if (!attr)
		return;

	if (nla_len(attr) == sizeof(*addr))
		*addr = nla_get_in6_addr(attr);
	else if (nla_get_in_addr(attr))
		ipv6_addr_set_v4mapped(nla_get_in_addr(attr), addr);
	else
		*addr = in6addr_any;
}

static int ovpn_nl_parse_remote(struct ovpn_request *req, const struct nlattr *attr,
				struct ovpn_path *path)
{
	const struct sockaddr_in6 *sin6 = nla_data(attr);
	const struct sockaddr_in *sin = nla_data(attr);

	if (nla_len(attr) == sizeof(*sin) && sin->sin_family == AF_INET) {
		ipv6_addr_set_v4mapped(sin->sin_addr.s_addr, &path->remote);
		path->port = sin->sin_port;
	} else if (nla_len(attr) == sizeof(*sin6) && sin6->sin6_family == AF_INET6) {
		path->remote = sin6->sin6_addr;
		path->port = sin6->sin6_port;
		path->scope_id = ipv6_iface_scope_id(&path->remote, sin6->sin6_scope_id);
	} else {
		return ovpn_refuse(req, attr, -EINVAL,
				   "SOCKADDR_REMOTE must be a sockaddr_in or a sockaddr_in6");
	}

	if (!path->port || !ovpn_addr_is_unicast(&path->remote))
		return ovpn_refuse(req, attr, -EINVAL,
				   "SOCKADDR_REMOTE needs a unicast address and a port");
	return 0;
}

static int ovpn_nl_parse_local(struct ovpn_request *req, const struct nlattr *attr,
			       struct ovpn_path *path)
{
	if (!path->port)
		return ovpn_refuse(req, attr, -EINVAL, "LOCAL_IP needs SOCKADDR_REMOTE");

	if (nla_len(attr) != sizeof(struct in_addr) && nla_len(attr) != sizeof(struct in6_addr))
		return ovpn_refuse(req, attr, -EINVAL, "LOCAL_IP must be 4 or 16 bytes");

	ovpn_nl_get_address(attr, &path->local);
	if (!ipv6_addr_any(&path->local) &&
	    ovpn_addr_is_ipv4(&path->local) != ovpn_addr_is_ipv4(&path->remote))
		return ovpn_refuse(req, attr, -EINVAL,
				   "LOCAL_IP is not of the family of SOCKADDR_REMOTE");
	return 0;
}

static int ovpn_nl_parse_options(struct ovpn_request *req, const struct nlattr *nest,
				 struct ovpn_peer_options *options)
{
	const struct nlattr *attr;
	int left;

	nla_for_each_nested(attr, nest, left) {
		switch (nla_type(attr)) {
		case OVPN_OPTION_ATTR_MSSFIX:
			options->mssfix = nla_get_u16(attr);
			if (options->mssfix && options->mssfix < OVPN_MIN_MSSFIX)
				return ovpn_refuse(req, attr, -ERANGE,
						   "MSSFIX must be 0 or at least 64");
			break;
		case OVPN_OPTION_ATTR_FRAMING:
			options->framing = nla_get_u8(attr);
			break;
		case OVPN_OPTION_ATTR_DATA_V1:
			options->data_v1 = nla_get_u8(attr);
			break;
		case OVPN_OPTION_ATTR_PASSTOS:
			options->passtos = nla_get_u8(attr);
			break;
		case OVPN_OPTION_ATTR_NO_FLOAT:
			options->no_float = nla_get_u8(attr);
			break;
		}
	}
	return 0;
}

static int ovpn_nl_parse_peer(struct ovpn_request *req,
			      const struct ovpn_peer_attrs *attrs,
			      struct ovpn_peer_config *config)
{
	int err = 0;

	ovpn_nl_get_address(attrs->ipv4, &config->addresses[OVPN_IPV4]);
	ovpn_nl_get_address(attrs->ipv6, &config->addresses[OVPN_IPV6]);
	if (attrs->remote)
		err = ovpn_nl_parse_remote(req, attrs->remote, &config->path);
	if (!err && attrs->local)
		err = ovpn_nl_parse_local(req, attrs->local, &config->path);
	if (!err && attrs->options)
		err = ovpn_nl_parse_options(req, attrs->options, &config->options);
	return err;
}

/* Turns an error of ovpn_peer_add() or ovpn_peer_change() into the errno and
 * extended ack of this family.
 */
static int ovpn_nl_explain_peer(struct ovpn_request *req,
				const struct ovpn_peer_attrs *attrs, int err)
{
	switch (err) {
	case -EEXIST:
		return ovpn_refuse(req, attrs->id, err, "PEER_ID is in use");
	case -ERANGE:
		return ovpn_refuse(req, attrs->id, -EINVAL,
				   "PEER_ID 0xffffff is for a P2P device only");
	case -ENOSPC:
		return ovpn_refuse(req, NULL, err, "the device has 65,536 peers already");
	case -ENODATA:
		return ovpn_refuse(req, NULL, -EINVAL,
				   "a peer of an MP device needs IPV4 or IPV6");
	case -EADDRNOTAVAIL:
		return ovpn_refuse(req, NULL, err, "IPV4 or IPV6 is not a unicast address");
	case -EADDRINUSE:
		return ovpn_refuse(req, NULL, err, "IPV4 or IPV6 belongs to another peer");
	case -EOPNOTSUPP:
		return ovpn_refuse(req, attrs->socket, err, "SOCKET is neither UDP nor TCP");
	case -EBUSY:
		return ovpn_refuse(req, attrs->socket, err, "SOCKET is in use");
	case -ENOTCONN:
		return ovpn_refuse(req, attrs->socket, -EINVAL,
				   "SOCKET must be bound (UDP) or established (TCP)");
	case -EDESTADDRREQ:
		return ovpn_require(req, OVPN_NEW_PEER_ATTR, SOCKADDR_REMOTE);
	case -EAFNOSUPPORT:
		return ovpn_refuse(req, attrs->remote, -EINVAL,
				   "SOCKADDR_REMOTE is of a family that SOCKET cannot reach");
	case -EISCONN:
		return ovpn_refuse(req, attrs->remote, -EINVAL,
				   "SOCKADDR_REMOTE cannot change on TCP");
	}
	return err;
}

int ovpn_nl_new_peer(struct ovpn_request *req)
{
	const struct nlattr *cookie = req->attrs[OVPN_NEW_PEER_ATTR_COOKIE];
	struct ovpn_peer_attrs attrs = {
		.id = req->attrs[OVPN_NEW_PEER_ATTR_PEER_ID],
		.socket = req->attrs[OVPN_NEW_PEER_ATTR_SOCKET],
		.remote = req->attrs[OVPN_NEW_PEER_ATTR_SOCKADDR_REMOTE],
		.local = req->attrs[OVPN_NEW_PEER_ATTR_LOCAL_IP],
		.ipv4 = req->attrs[OVPN_NEW_PEER_ATTR_IPV4],
		.ipv6 = req->attrs[OVPN_NEW_PEER_ATTR_IPV6],
		.options = req->attrs[OVPN_NEW_PEER_ATTR_OPTIONS],
	};
	struct ovpn_peer_config config = {};
	struct socket *sock;
	u32 id;
	int err;

	err = ovpn_require(req, OVPN_NEW_PEER_ATTR, PEER_ID) ?:
	      ovpn_require(req, OVPN_NEW_PEER_ATTR, SOCKET);
	if (err)
		return err;

	sock = ovpn_request_socket(req, attrs.socket);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	/* A TCP peer's addresses come from its socket. */
	if (sock->type == SOCK_STREAM) {
		attrs.remote = NULL;
		attrs.local = NULL;
	}
	id = nla_get_u32(attrs.id);
	config.options.tx_id = id;
	err = ovpn_nl_parse_peer(req, &attrs, &config);
	if (!err) {
		err = ovpn_peer_add(req->ovpn, req->frontend, id,
				    cookie ? nla_get_u64(cookie) : 0, sock, &config);
		err = ovpn_nl_explain_peer(req, &attrs, err);
	}
	sockfd_put(sock);
	return err;
}

int ovpn_nl_set_peer(struct ovpn_request *req)
{
	const struct nlattr *interval = req->attrs[OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL];
	const struct nlattr *timeout = req->attrs[OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT];
	const struct ovpn_peer_attrs attrs = {
		.remote = req->attrs[OVPN_SET_PEER_ATTR_SOCKADDR_REMOTE],
		.local = req->attrs[OVPN_SET_PEER_ATTR_LOCAL_IP],
		.ipv4 = req->attrs[OVPN_SET_PEER_ATTR_IPV4],
		.ipv6 = req->attrs[OVPN_SET_PEER_ATTR_IPV6],
		.options = req->attrs[OVPN_SET_PEER_ATTR_OPTIONS],
	};
	struct ovpn_peer_config config;

	ovpn_peer_get_config(req->peer, &config);
	if (interval)
		config.options.keepalive_interval = nla_get_u32(interval);
	if (timeout)
		config.options.keepalive_timeout = nla_get_u32(timeout);

	return ovpn_nl_parse_peer(req, &attrs, &config) ?:
	       ovpn_nl_explain_peer(req, &attrs, ovpn_peer_change(req->peer, &config));
}

int ovpn_nl_del_peer(struct ovpn_request *req)
{
	ovpn_peer_remove(req->peer, OVPN_DEL_PEER_REASON_USERSPACE);
	return 0;
}

int ovpn_nl_register_packet(struct ovpn_request *req)
{
	int err = ovpn_ctrl_sock_set(req->ovpn, genl_info_net(req->info),
				     req->info->snd_portid);

	if (err == -EBUSY)
		return ovpn_refuse(req, req->info->attrs[OVPN_ATTR_IFINDEX], err,
				   "IFINDEX has a listener already");
	return err;
}

int ovpn_nl_packet(struct ovpn_request *req)
{
	const struct nlattr *packet = req->attrs[OVPN_PACKET_ATTR_PACKET];
	int err;

	if (ovpn_require(req, OVPN_PACKET_ATTR, PACKET))
		return -EINVAL;
	if (ovpn_op_is_data(nla_get_u8(packet)))
		return ovpn_refuse(req, packet, -EINVAL, "PACKET has a data opcode");

	err = ovpn_peer_send_control(req->peer, nla_data(packet), nla_len(packet));
	if (err == -ENETUNREACH)
		return ovpn_refuse(req, packet, err, "PACKET has no route to the peer");
	if (err == -ENOBUFS)
		return ovpn_refuse(req, packet, -EAGAIN,
				   "PACKET finds too many others waiting for the peer");
	return err;
}

int ovpn_nl_set_device(struct ovpn_request *req)
{
	const struct nlattr *relay = req->attrs[OVPN_SET_DEVICE_ATTR_CLIENT_TO_CLIENT];

	if (!relay)
		return 0;
	if (req->ovpn->mode != OVPN_MODE_MP && nla_get_u8(relay))
		return ovpn_refuse(req, relay, -EINVAL, "CLIENT_TO_CLIENT needs an MP device");

	WRITE_ONCE(req->ovpn->client_to_client, nla_get_u8(relay));
	return 0;
}

int ovpn_nl_send_exit(struct ovpn_request *req)
{
	int err = ovpn_tx_exit(req->peer);

	if (err == -ENOKEY)
		return ovpn_refuse(req, NULL, err, "PEER_ID has no key to send with");
	if (err == -ENOBUFS)
		return ovpn_refuse(req, NULL, -EAGAIN, "PEER_ID has a full queue");
	return err;
}
