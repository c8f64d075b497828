// SPDX-License-Identifier: MIT
/* Builds the requests of the generic netlink family "ovpn-dco". */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <netlink/genl/genl.h>

#include "libovpn/conn.h"
#include "libovpn/decode.h"
#include "libovpn/genl.h"

#define MAX_CIPHER_KEY_LEN	32
#define SET_KEEPALIVE (OVPN_SET_KEEPALIVE_INTERVAL | OVPN_SET_KEEPALIVE_TIMEOUT)

struct ovpn_genl {
	struct ovpn_conn conn;	/* first, for deliver_notification() */
	uint16_t family;
	uint32_t group;
	bool has_get_device;
	ovpn_notification_fn ntf_fn;
	void *ntf_arg;
};

struct dump {
	union {
		ovpn_peer_fn peer;
		ovpn_device_fn device;
		ovpn_cipher_fn cipher;
	} fn;
	void *arg;
};

static int parse_family(struct nlmsghdr *reply, void *arg)
{
	struct nlattr *tb[CTRL_ATTR_MAX + 1], *item, *name;
	struct ovpn_genl *genl = arg;
	int left;

	if (nlmsg_parse(reply, GENL_HDRLEN, tb, CTRL_ATTR_MAX, NULL) ||
	    !tb[CTRL_ATTR_OPS] || !tb[CTRL_ATTR_MCAST_GROUPS])
		return -EPROTO;

	genl->family = ovpn_attr_uint(tb[CTRL_ATTR_FAMILY_ID]);

	/* The original ovpn-dco driver has this family name and version, but no GET_DEVICE. */
	nla_for_each_nested(item, tb[CTRL_ATTR_OPS], left)
		if (ovpn_nest_uint(item, CTRL_ATTR_OP_ID) == OVPN_CMD_GET_DEVICE)
			genl->has_get_device = true;

	nla_for_each_nested(item, tb[CTRL_ATTR_MCAST_GROUPS], left) {
		name = ovpn_nest_find(item, CTRL_ATTR_MCAST_GRP_NAME);
		if (!name || nla_strcmp(name, OVPN_NL_MULTICAST_GROUP_PEERS))
			continue;
		genl->group = ovpn_nest_uint(item, CTRL_ATTR_MCAST_GRP_ID);
	}
	return genl->has_get_device ? 0 : -EPROTO;
}

static int resolve_family(struct ovpn_genl *genl)
{
	struct genlmsghdr header = { .cmd = CTRL_CMD_GETFAMILY, .version = 1 };
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&genl->conn, GENL_ID_CTRL, 0, &header,
			      sizeof(header));
	nla_put_string(msg, CTRL_ATTR_FAMILY_NAME, OVPN_NL_NAME);
	return ovpn_conn_call(&genl->conn, parse_family, genl);
}

int ovpn_genl_open(struct ovpn_genl **out)
{
	struct ovpn_genl *genl = calloc(1, sizeof(*genl));
	int err;

	*out = NULL;
	if (!genl)
		return -ENOMEM;

	err = ovpn_conn_open(&genl->conn, NETLINK_GENERIC);
	if (err)
		goto free;
	err = resolve_family(genl);
	if (err)
		goto close;

	*out = genl;
	return 0;

close:
	ovpn_conn_close(&genl->conn);
free:
	free(genl);
	return err;
}

const char *ovpn_genl_open_error(int err)
{
	if (err == -ENOENT)
		return "the ovpn kernel module is not loaded; run 'ovpnctl doctor'";
	if (err == -EPROTO)
		return "another driver holds the name " OVPN_NL_NAME "; run 'ovpnctl doctor'";
	return strerror(-err);
}

void ovpn_genl_close(struct ovpn_genl *genl)
{
	if (!genl)
		return;
	ovpn_conn_close(&genl->conn);
	free(genl);
}

int ovpn_genl_fd(const struct ovpn_genl *genl)
{
	return ovpn_conn_fd(&genl->conn);
}

const char *ovpn_genl_error(const struct ovpn_genl *genl)
{
	return genl->conn.error;
}

static struct nl_msg *begin(struct ovpn_genl *genl, uint8_t cmd, int flags,
			    const struct ovpn_dev *dev)
{
	struct genlmsghdr header = { .cmd = cmd, .version = OVPN_NL_VERSION };
	struct nl_msg *msg;

	msg = ovpn_conn_begin(&genl->conn, genl->family, flags, &header,
			      sizeof(header));
	if (dev)
		nla_put_u32(msg, OVPN_ATTR_IFINDEX, dev->ifindex);
	if (dev && dev->foreign)
		nla_put_s32(msg, OVPN_ATTR_NETNSID, dev->netnsid);
	return msg;
}

/* Closes @nest and sends a request that has no reply. */
static int finish(struct ovpn_genl *genl, struct nlattr *nest)
{
	nla_nest_end(genl->conn.request, nest);
	return ovpn_conn_call(&genl->conn, NULL, NULL);
}

static void deliver_notification(struct ovpn_conn *conn, struct nlmsghdr *msg,
				 int32_t netnsid)
{
	struct ovpn_genl *genl = (struct ovpn_genl *)conn;
	struct ovpn_notification ntf;

	(void)netnsid;
	if (msg->nlmsg_type == genl->family &&
	    !ovpn_decode_notification(msg, &ntf))
		genl->ntf_fn(&ntf, genl->ntf_arg);
}

static void set_notification_fn(struct ovpn_genl *genl, ovpn_notification_fn fn, void *arg)
{
	genl->ntf_fn = fn;
	genl->ntf_arg = arg;
	genl->conn.notification = deliver_notification;
}

int ovpn_genl_subscribe(struct ovpn_genl *genl, ovpn_notification_fn fn, void *arg)
{
	set_notification_fn(genl, fn, arg);
	return ovpn_conn_join(&genl->conn, genl->group);
}

int ovpn_genl_listen(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		     ovpn_notification_fn fn, void *arg)
{
	set_notification_fn(genl, fn, arg);
	ovpn_conn_grow_buffer(&genl->conn);
	begin(genl, OVPN_CMD_REGISTER_PACKET, 0, dev);
	return ovpn_conn_call(&genl->conn, NULL, NULL);
}

int ovpn_genl_dispatch(struct ovpn_genl *genl)
{
	return ovpn_conn_dispatch(&genl->conn);
}

/* NEW_PEER and SET_PEER carry the same settings under different attribute numbers. */
struct settings_attrs {
	int remote, local_ip, ipv4, ipv6, options;
};

static void put_settings(struct nl_msg *msg, const struct settings_attrs *attrs,
			 const struct ovpn_peer_settings *set)
{
	struct nlattr *nest;

	if (set->present & OVPN_SET_REMOTE)
		nla_put(msg, attrs->remote,
			(int)ovpn_endpoint_len(&set->remote), &set->remote);
	if (set->present & OVPN_SET_LOCAL_IP)
		ovpn_put_ip(msg, attrs->local_ip, &set->local_ip);
	if (set->present & OVPN_SET_VPN_IPV4)
		nla_put_u32(msg, attrs->ipv4, set->vpn_ipv4.s_addr);
	if (set->present & OVPN_SET_VPN_IPV6)
		nla_put(msg, attrs->ipv6, sizeof(set->vpn_ipv6),
			&set->vpn_ipv6);

	nest = ovpn_nest_start(msg, attrs->options);
	if (set->present & OVPN_SET_MSSFIX)
		nla_put_u16(msg, OVPN_OPTION_ATTR_MSSFIX, set->mssfix);
	if (set->present & OVPN_SET_FRAMING)
		nla_put_u8(msg, OVPN_OPTION_ATTR_FRAMING, set->framing);
	if (set->present & OVPN_SET_DATA_V1)
		nla_put_u8(msg, OVPN_OPTION_ATTR_DATA_V1, set->data_v1);
	if (set->present & OVPN_SET_PASSTOS)
		nla_put_u8(msg, OVPN_OPTION_ATTR_PASSTOS, set->passtos);
	if (set->present & OVPN_SET_NO_FLOAT)
		nla_put_u8(msg, OVPN_OPTION_ATTR_NO_FLOAT, set->no_float);
	nla_nest_end(msg, nest);
}

static int start_keepalive(struct ovpn_genl *genl, const struct ovpn_dev *dev,
			   uint32_t peer_id, struct ovpn_peer_settings settings)
{
	char reason[CONN_ERROR_SIZE];
	int err;

	settings.present &= SET_KEEPALIVE;
	err = ovpn_peer_set(genl, dev, peer_id, &settings);
	if (!err)
		return 0;

	memcpy(reason, genl->conn.error, sizeof(reason));
	ovpn_peer_del(genl, dev, peer_id);
	return ovpn_conn_fail(&genl->conn, err, reason);
}

int ovpn_peer_new(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, int fd, uint64_t cookie,
		  const struct ovpn_peer_settings *settings)
{
	static const struct settings_attrs attrs = {
		.remote = OVPN_NEW_PEER_ATTR_SOCKADDR_REMOTE,
		.local_ip = OVPN_NEW_PEER_ATTR_LOCAL_IP,
		.ipv4 = OVPN_NEW_PEER_ATTR_IPV4,
		.ipv6 = OVPN_NEW_PEER_ATTR_IPV6,
		.options = OVPN_NEW_PEER_ATTR_OPTIONS,
	};
	struct nl_msg *msg = begin(genl, OVPN_CMD_NEW_PEER, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_NEW_PEER);
	int err;

	nla_put_u32(msg, OVPN_NEW_PEER_ATTR_PEER_ID, peer_id);
	nla_put_u32(msg, OVPN_NEW_PEER_ATTR_SOCKET, fd);
	nla_put_u64(msg, OVPN_NEW_PEER_ATTR_COOKIE, cookie);
	put_settings(msg, &attrs, settings);
	err = finish(genl, nest);
	if (err || !(settings->present & SET_KEEPALIVE))
		return err;
	return start_keepalive(genl, dev, peer_id, *settings);
}

int ovpn_peer_set(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, const struct ovpn_peer_settings *settings)
{
	static const struct settings_attrs attrs = {
		.remote = OVPN_SET_PEER_ATTR_SOCKADDR_REMOTE,
		.local_ip = OVPN_SET_PEER_ATTR_LOCAL_IP,
		.ipv4 = OVPN_SET_PEER_ATTR_IPV4,
		.ipv6 = OVPN_SET_PEER_ATTR_IPV6,
		.options = OVPN_SET_PEER_ATTR_OPTIONS,
	};
	struct nl_msg *msg = begin(genl, OVPN_CMD_SET_PEER, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_SET_PEER);

	nla_put_u32(msg, OVPN_SET_PEER_ATTR_PEER_ID, peer_id);
	if (settings->present & OVPN_SET_KEEPALIVE_INTERVAL)
		nla_put_u32(msg, OVPN_SET_PEER_ATTR_KEEPALIVE_INTERVAL,
			    settings->keepalive_interval);
	if (settings->present & OVPN_SET_KEEPALIVE_TIMEOUT)
		nla_put_u32(msg, OVPN_SET_PEER_ATTR_KEEPALIVE_TIMEOUT,
			    settings->keepalive_timeout);
	put_settings(msg, &attrs, settings);
	return finish(genl, nest);
}

int ovpn_peer_del(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_DEL_PEER, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_DEL_PEER);

	nla_put_u32(msg, OVPN_DEL_PEER_ATTR_PEER_ID, peer_id);
	return finish(genl, nest);
}

static int parse_peer(struct nlmsghdr *reply, void *peer)
{
	return ovpn_decode_peer(reply, peer);
}

int ovpn_peer_get(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id, struct ovpn_peer_info *peer)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_GET_PEER, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_GET_PEER);

	nla_put_u32(msg, OVPN_GET_PEER_ATTR_PEER_ID, peer_id);
	nla_nest_end(msg, nest);
	return ovpn_conn_call(&genl->conn, parse_peer, peer);
}

static int dump_one_peer(struct nlmsghdr *reply, void *arg)
{
	struct ovpn_peer_info peer;
	struct dump *dump = arg;

	return ovpn_decode_peer(reply, &peer) ?: dump->fn.peer(&peer, dump->arg);
}

int ovpn_peer_dump(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		   ovpn_peer_fn fn, void *arg)
{
	struct dump dump = { .fn.peer = fn, .arg = arg };

	begin(genl, OVPN_CMD_GET_PEER, NLM_F_DUMP, dev);
	return ovpn_conn_call(&genl->conn, dump_one_peer, &dump);
}

int ovpn_peer_send_exit(struct ovpn_genl *genl, const struct ovpn_dev *dev,
			uint32_t peer_id)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_SEND_EXIT, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_SEND_EXIT);

	nla_put_u32(msg, OVPN_SEND_EXIT_ATTR_PEER_ID, peer_id);
	return finish(genl, nest);
}

int ovpn_peer_send_packet(struct ovpn_genl *genl, const struct ovpn_dev *dev,
			  uint32_t peer_id, const void *packet, size_t len)
{
	struct nlattr *nest;
	struct nl_msg *msg;

	if (len > OVPN_MAX_CONTROL_LEN)
		return ovpn_conn_fail(&genl->conn, -EMSGSIZE, NULL);

	msg = begin(genl, OVPN_CMD_PACKET, 0, dev);
	nest = ovpn_nest_start(msg, OVPN_ATTR_PACKET);
	nla_put_u32(msg, OVPN_PACKET_ATTR_PEER_ID, peer_id);
	nla_put(msg, OVPN_PACKET_ATTR_PACKET, (int)len, packet);
	return finish(genl, nest);
}

static void put_key_dir(struct nl_msg *msg, int type,
			const struct ovpn_key_dir *dir, uint32_t key_len)
{
	struct nlattr *nest = ovpn_nest_start(msg, type);

	nla_put(msg, OVPN_KEY_DIR_ATTR_CIPHER_KEY, (int)key_len, dir->key);
	nla_put(msg, OVPN_KEY_DIR_ATTR_NONCE_TAIL, OVPN_NONCE_TAIL_LEN,
		dir->nonce_tail);
	nla_nest_end(msg, nest);
}

static void put_epoch_dir(struct nl_msg *msg, int type,
			  const struct ovpn_key_dir *dir, uint32_t key_len)
{
	struct nlattr *nest = ovpn_nest_start(msg, type);

	nla_put(msg, OVPN_EPOCH_DIR_ATTR_SECRET, OVPN_EPOCH_SECRET_LEN,
		dir->key);
	nla_put_u32(msg, OVPN_EPOCH_DIR_ATTR_KEY_LEN, key_len);
	nla_nest_end(msg, nest);
}

int ovpn_key_new(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		 uint32_t peer_id, const struct ovpn_key_config *key)
{
	struct nlattr *nest;
	struct nl_msg *msg;

	if (key->key_len > MAX_CIPHER_KEY_LEN)
		return ovpn_conn_fail(&genl->conn, -EINVAL,
				      "the key is too long");

	msg = begin(genl, OVPN_CMD_NEW_KEY, 0, dev);
	nest = ovpn_nest_start(msg, OVPN_ATTR_NEW_KEY);
	nla_put_u32(msg, OVPN_NEW_KEY_ATTR_PEER_ID, peer_id);
	nla_put_u8(msg, OVPN_NEW_KEY_ATTR_KEY_SLOT, key->slot);
	nla_put_u8(msg, OVPN_NEW_KEY_ATTR_KEY_ID, key->key_id);
	nla_put_u16(msg, OVPN_NEW_KEY_ATTR_CIPHER_ALG, key->cipher);
	if (key->epoch) {
		put_epoch_dir(msg, OVPN_NEW_KEY_ATTR_ENCRYPT_EPOCH,
			      &key->encrypt, key->key_len);
		put_epoch_dir(msg, OVPN_NEW_KEY_ATTR_DECRYPT_EPOCH,
			      &key->decrypt, key->key_len);
	} else {
		put_key_dir(msg, OVPN_NEW_KEY_ATTR_ENCRYPT_KEY, &key->encrypt,
			    key->key_len);
		put_key_dir(msg, OVPN_NEW_KEY_ATTR_DECRYPT_KEY, &key->decrypt,
			    key->key_len);
	}
	if (key->packet_limit)
		nla_put_u64(msg, OVPN_NEW_KEY_ATTR_PACKET_LIMIT,
			    key->packet_limit);
	if (key->block_limit)
		nla_put_u64(msg, OVPN_NEW_KEY_ATTR_BLOCK_LIMIT,
			    key->block_limit);
	return finish(genl, nest);
}

int ovpn_key_swap(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		  uint32_t peer_id)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_SWAP_KEYS, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_SWAP_KEYS);

	nla_put_u32(msg, OVPN_SWAP_KEYS_ATTR_PEER_ID, peer_id);
	return finish(genl, nest);
}

int ovpn_key_del(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		 uint32_t peer_id, enum ovpn_key_slot slot)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_DEL_KEY, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_DEL_KEY);

	nla_put_u32(msg, OVPN_DEL_KEY_ATTR_PEER_ID, peer_id);
	nla_put_u8(msg, OVPN_DEL_KEY_ATTR_KEY_SLOT, slot);
	return finish(genl, nest);
}

static int parse_device(struct nlmsghdr *reply, void *info)
{
	return ovpn_decode_device(reply, info);
}

int ovpn_device_get(struct ovpn_genl *genl, const struct ovpn_dev *dev,
		    struct ovpn_device_info *info)
{
	begin(genl, OVPN_CMD_GET_DEVICE, 0, dev);
	return ovpn_conn_call(&genl->conn, parse_device, info);
}

static int dump_one_device(struct nlmsghdr *reply, void *arg)
{
	struct ovpn_device_info info;
	struct dump *dump = arg;

	return ovpn_decode_device(reply, &info) ?:
	       dump->fn.device(&info, dump->arg);
}

int ovpn_device_dump(struct ovpn_genl *genl, ovpn_device_fn fn, void *arg)
{
	struct dump dump = { .fn.device = fn, .arg = arg };

	begin(genl, OVPN_CMD_GET_DEVICE, NLM_F_DUMP, NULL);
	return ovpn_conn_call(&genl->conn, dump_one_device, &dump);
}

int ovpn_device_set_client_to_client(struct ovpn_genl *genl,
				     const struct ovpn_dev *dev, bool on)
{
	struct nl_msg *msg = begin(genl, OVPN_CMD_SET_DEVICE, 0, dev);
	struct nlattr *nest = ovpn_nest_start(msg, OVPN_ATTR_SET_DEVICE);

	nla_put_u8(msg, OVPN_SET_DEVICE_ATTR_CLIENT_TO_CLIENT, on);
	return finish(genl, nest);
}

static int dump_one_cipher(struct nlmsghdr *reply, void *arg)
{
	struct ovpn_cipher_info info;
	struct dump *dump = arg;

	return ovpn_decode_cipher(reply, &info) ?:
	       dump->fn.cipher(&info, dump->arg);
}

int ovpn_cipher_dump(struct ovpn_genl *genl, ovpn_cipher_fn fn, void *arg)
{
	struct dump dump = { .fn.cipher = fn, .arg = arg };

	begin(genl, OVPN_CMD_GET_CIPHER, NLM_F_DUMP, NULL);
	return ovpn_conn_call(&genl->conn, dump_one_cipher, &dump);
}
