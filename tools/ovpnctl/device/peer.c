// SPDX-License-Identifier: MIT
/* The commands `peer add`, `peer set`, `peer del`, `peer exit` and `control send`. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/text.h"
#include "device/commands.h"
#include "device/netns.h"
#include "device/peer.h"
#include "device/sock_holder.h"
#include "device/transport.h"

/* Programs that read JSON numbers as doubles keep 53 bits. */
#define RANDOM_COOKIE_MASK ((1ULL << 53) - 1)

int peer_begin(struct ctl *ctl, const struct args *args, const char *action)
{
	ctl_set_action(ctl, "%s peer %s of %s", action, args->of[P_PEER].text,
		       args->of[P_DEV].text);
	return ctl_open(ctl, args->of[P_DEV].text);
}

int peer_request(struct ctl *ctl, const struct args *args, const char *action,
		 int (*request)(struct ovpn_genl *genl,
				const struct ovpn_dev *dev, uint32_t peer_id))
{
	return peer_begin(ctl, args, action) ?:
	       ctl_genl_result(ctl, request(ctl->genl, &ctl->link.dev,
					    args->of[P_PEER].number));
}

static struct ovpn_peer_settings settings_from(const struct args *args)
{
	static const unsigned int bits[PARAM_COUNT] = {
		[P_REMOTE] = OVPN_SET_REMOTE,
		[P_SOURCE] = OVPN_SET_LOCAL_IP,
		[P_VPN4] = OVPN_SET_VPN_IPV4,
		[P_VPN6] = OVPN_SET_VPN_IPV6,
		[P_KEEPALIVE_INTERVAL] = OVPN_SET_KEEPALIVE_INTERVAL,
		[P_KEEPALIVE_TIMEOUT] = OVPN_SET_KEEPALIVE_TIMEOUT,
		[P_MSSFIX] = OVPN_SET_MSSFIX,
		[P_FRAMING] = OVPN_SET_FRAMING,
		[P_DATA_V1] = OVPN_SET_DATA_V1,
		[P_PASSTOS] = OVPN_SET_PASSTOS,
		[P_FLOAT] = OVPN_SET_NO_FLOAT,
	};
	struct ovpn_peer_settings set = {
		.remote = args->of[P_REMOTE].endpoint,
		.local_ip = args->of[P_SOURCE].ip,
		.vpn_ipv4 = args->of[P_VPN4].ip.v4,
		.vpn_ipv6 = args->of[P_VPN6].ip.v6,
		.keepalive_interval = args->of[P_KEEPALIVE_INTERVAL].number,
		.keepalive_timeout = args->of[P_KEEPALIVE_TIMEOUT].number,
		.mssfix = args->of[P_MSSFIX].number,
		.framing = args->of[P_FRAMING].number,
		.data_v1 = args->of[P_DATA_V1].number,
		.passtos = args->of[P_PASSTOS].number,
		.no_float = !args->of[P_FLOAT].number,
	};

	for (int id = 0; id < PARAM_COUNT; id++)
		if (args_has(args, id))
			set.present |= bits[id];
	return set;
}

static int new_peer(struct ctl *ctl, const struct args *args, int fd,
		    const struct sock_share_peer *peer)
{
	struct ovpn_peer_settings set = settings_from(args);

	if (!args->of[P_VPN4].ip.family)
		set.present &= ~OVPN_SET_VPN_IPV4;
	if (!args->of[P_VPN6].ip.family)
		set.present &= ~OVPN_SET_VPN_IPV6;
	return ctl_genl_result(ctl,
			       ovpn_peer_new(ctl->genl, &peer->dev, peer->id,
					     fd, peer->cookie, &set));
}

/* Enters socket-netns, and changes @dev to name the device from there, by its netnsid. */
static int enter_socket_netns(struct ctl *ctl, const char *netns,
			      struct ovpn_dev *dev)
{
	int home = netns_open_current(ctl), err;

	if (home < 0)
		return home;

	ctl_close(ctl);
	err = netns_enter(ctl, netns) ?: ctl_open(ctl, NULL);
	if (!err && !netns_is_current(home)) {
		dev->foreign = true;
		err = ctl_rtnl_result(ctl, ovpn_netns_id(ctl->rtnl, home,
							 &dev->netnsid));
	}
	close(home);
	return err;
}

static int add_peer_with_holder(struct ctl *ctl, const struct args *args,
				const struct sock_share_peer *peer)
{
	struct sock_share share = SOCK_SHARE_INIT;
	int err;

	err = transport_open(ctl, args, &share) ?:
	      new_peer(ctl, args, share.socket, peer);
	if (err == -EBUSY && share.holder_fd >= 0)
		ctl_fail(ctl, err, "another device's peers use this port");
	if (!err) {
		err = sock_holder_add_peer(ctl, &share, peer);
		if (err)
			ovpn_peer_del(ctl->genl, &peer->dev, peer->id);
	}
	sock_share_close(&share);
	return err;
}

int cmd_peer_add(struct ctl *ctl, const struct args *args)
{
	struct sock_share_peer peer = {
		.id = args->of[P_PEER].number,
		.cookie = args->of[P_COOKIE].number,
	};
	int fd = (int)args->of[P_FD].number, err;

	/* Check `fd` before one of our netlink sockets can get its number. */
	if (args_has(args, P_FD) && fcntl(fd, F_GETFD) < 0)
		return ctl_fail(ctl, -EBADF, "descriptor %d is not open", fd);

	err = peer_begin(ctl, args, "add");
	if (err)
		return err;
	peer.dev = ctl->link.dev;

	if (!args_has(args, P_COOKIE)) {
		if (getrandom(&peer.cookie, sizeof(peer.cookie), 0) < 0)
			return ctl_fail_errno(ctl, "getrandom");
		peer.cookie &= RANDOM_COOKIE_MASK;
	}

	if (args_has(args, P_FD))
		return new_peer(ctl, args, fd, &peer);
	if (args_has(args, P_SOCKET_NETNS))
		err = enter_socket_netns(ctl, args->of[P_SOCKET_NETNS].text,
					 &peer.dev);
	return err ?: add_peer_with_holder(ctl, args, &peer);
}

int cmd_peer_set(struct ctl *ctl, const struct args *args)
{
	struct ovpn_peer_settings set = settings_from(args);

	return peer_begin(ctl, args, "change") ?:
	       ctl_genl_result(ctl, ovpn_peer_set(ctl->genl, &ctl->link.dev,
						  args->of[P_PEER].number, &set));
}

int cmd_peer_del(struct ctl *ctl, const struct args *args)
{
	return peer_request(ctl, args, "delete", ovpn_peer_del);
}

int cmd_peer_exit(struct ctl *ctl, const struct args *args)
{
	return peer_request(ctl, args, "send an exit notice to",
			    ovpn_peer_send_exit);
}

/* Returns the packet's length. */
static int read_packet(struct ctl *ctl, const struct args *args,
		       uint8_t *packet)
{
	const char *path = args->of[P_PACKET_FILE].text;
	const char *hex = args->of[P_HEX].text;
	int fd, len;

	if (hex) {
		len = (int)strlen(hex) / 2;
		if (len > OVPN_MAX_CONTROL_LEN)
			return ctl_fail(ctl, -EMSGSIZE,
					"the packet has more than %d bytes",
					OVPN_MAX_CONTROL_LEN);
		if (!text_from_hex(hex, packet, len))
			return ctl_usage(ctl, "hex must be pairs of hexadecimal digits");
		return len;
	}

	if (!strcmp(path, "-"))
		return ctl_claim_stdin(ctl) ?:
		       ctl_read_all(ctl, STDIN_FILENO, "standard input", packet,
				    OVPN_MAX_CONTROL_LEN);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ctl_fail_errno(ctl, path);
	len = ctl_read_all(ctl, fd, path, packet, OVPN_MAX_CONTROL_LEN);
	close(fd);
	return len;
}

int cmd_control_send(struct ctl *ctl, const struct args *args)
{
	uint8_t packet[OVPN_MAX_CONTROL_LEN];
	int len = read_packet(ctl, args, packet);

	if (len < 0)
		return len;
	if (len < OVPN_MIN_CONTROL_LEN)
		return ctl_fail(ctl, -EMSGSIZE,
				"the packet has fewer than %d bytes",
				OVPN_MIN_CONTROL_LEN);
	return peer_begin(ctl, args, "send to") ?:
	       ctl_genl_result(ctl, ovpn_peer_send_packet(ctl->genl, &ctl->link.dev,
							  args->of[P_PEER].number,
							  packet, len));
}
