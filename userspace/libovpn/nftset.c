// SPDX-License-Identifier: MIT
/* Sends changes of set elements as one nftables transaction. */
#include "libovpn/nftset.h"

#include <errno.h>
#include <limits.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <stdlib.h>
#include <string.h>

#include "libovpn/conn.h"

/* Holds two names and two elements, so that nla_put() cannot fail. */
#define MESSAGE_SIZE 384

struct batch {
	char *bytes;
	size_t len;
};

static struct nl_msg *begin(int type, int flags, struct nfgenmsg header)
{
	struct nl_msg *msg = nlmsg_alloc_size(MESSAGE_SIZE);

	if (msg) {
		nlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, type, 0, NLM_F_REQUEST | flags);
		nlmsg_append(msg, &header, sizeof(header), NLMSG_ALIGNTO);
	}
	return msg;
}

/* Frees @msg, which may be NULL for lack of memory. */
static int append(struct batch *batch, struct nl_msg *msg)
{
	const struct nlmsghdr *header;

	if (!msg)
		return -ENOMEM;
	header = nlmsg_hdr(msg);
	memcpy(batch->bytes + batch->len, header, header->nlmsg_len);
	batch->len += NLMSG_ALIGN(header->nlmsg_len);
	nlmsg_free(msg);
	return 0;
}

static struct nl_msg *delimiter(int type)
{
	return begin(type, 0, (struct nfgenmsg){ .res_id = htons(NFNL_SUBSYS_NFTABLES) });
}

static void put_element(struct nl_msg *msg, const struct ovpn_ip *ip, uint32_t flags)
{
	struct nlattr *element = ovpn_nest_start(msg, NFTA_LIST_ELEM);
	struct nlattr *key = ovpn_nest_start(msg, NFTA_SET_ELEM_KEY);

	ovpn_put_ip(msg, NFTA_DATA_VALUE, ip);
	nla_nest_end(msg, key);
	if (flags)
		nla_put_u32(msg, NFTA_SET_ELEM_FLAGS, htonl(flags));
	nla_nest_end(msg, element);
}

/* Moves @ip to the first address after its network. False if there is none. */
static bool skip_network(struct ovpn_ip *ip, unsigned int prefix_len)
{
	for (unsigned int bit = prefix_len; bit--;) {
		uint8_t *byte = &ip->v6.s6_addr[bit / 8], mask = 0x80 >> bit % 8;

		*byte ^= mask;
		if (*byte & mask)
			return true;
	}
	return false;
}

/* The kernel keeps an interval as two elements: its first address, and the one after its last. */
static struct nl_msg *change_message(const char *table, const struct ovpn_nft_change *change)
{
	int type = change->add ? NFT_MSG_NEWSETELEM : NFT_MSG_DELSETELEM;
	struct nl_msg *msg = begin(NFNL_SUBSYS_NFTABLES << 8 | type,
				   change->add ? NLM_F_CREATE | NLM_F_EXCL : 0,
				   (struct nfgenmsg){ .nfgen_family = NFPROTO_INET });
	struct ovpn_ip end = change->network;
	struct nlattr *elements;

	if (!msg)
		return NULL;
	nla_put_string(msg, NFTA_SET_ELEM_LIST_TABLE, table);
	nla_put_string(msg, NFTA_SET_ELEM_LIST_SET, change->set);
	elements = ovpn_nest_start(msg, NFTA_SET_ELEM_LIST_ELEMENTS);
	put_element(msg, &change->network, 0);
	if (skip_network(&end, change->prefix_len))
		put_element(msg, &end, NFT_SET_ELEM_INTERVAL_END);
	nla_nest_end(msg, elements);
	return msg;
}

static bool is_valid(const struct ovpn_nft_change *change)
{
	return memchr(change->set, '\0', sizeof(change->set)) &&
	       (change->network.family == AF_INET || change->network.family == AF_INET6) &&
	       change->prefix_len <= 8 * ovpn_ip_len(&change->network);
}

/* The kernel has run the transaction when send() returns, and answers only with errors. */
static int transact(int fd, const struct batch *batch)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr error;
	} reply;
	int size = 0, needed = batch->len + MESSAGE_SIZE, err = 0;
	socklen_t len = sizeof(size);

	getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &len);
	if (size < needed && setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &needed, sizeof(needed)))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &needed, sizeof(needed));
	if (send(fd, batch->bytes, batch->len, 0) < 0)
		return -errno;

	for (;;) {
		if (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) >= 0)
			err = err ?: reply.header.nlmsg_type == NLMSG_ERROR ? reply.error.error : 0;
		else if (errno == ENOBUFS)
			err = err ?: -ENOBUFS;
		else
			return err ?: errno == EAGAIN ? 0 : -errno;
	}
}

int ovpn_nft_change_sets(int fd, const char *table, const struct ovpn_nft_change *changes,
			 size_t count)
{
	struct batch batch = {};
	int err;

	if (strlen(table) >= OVPN_NFT_NAME_SIZE || count > INT_MAX / MESSAGE_SIZE / 2)
		return -EINVAL;
	batch.bytes = calloc(count + 2, MESSAGE_SIZE);
	if (!batch.bytes)
		return -ENOMEM;

	err = append(&batch, delimiter(NFNL_MSG_BATCH_BEGIN));
	for (size_t i = 0; i < count && !err; i++)
		err = is_valid(&changes[i]) ? append(&batch, change_message(table, &changes[i])) :
					      -EINVAL;
	err = err ?: append(&batch, delimiter(NFNL_MSG_BATCH_END)) ?: transact(fd, &batch);
	free(batch.bytes);
	return err;
}
