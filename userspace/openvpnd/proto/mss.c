// SPDX-License-Identifier: MIT
/* Computes the TCP MSS that the mssfix option asks for. */
#include <sys/param.h>

#include "proto/ncp.h"
#include "proto/wrap.h"

struct proto_mssfix proto_mssfix_default(unsigned int tun_mtu, struct proto_fragment fragment)
{
	if (fragment.size)
		return (struct proto_mssfix){
			fragment.size, fragment.mtu ? PROTO_MSSFIX_MTU : PROTO_MSSFIX_PAYLOAD
		};
	if (tun_mtu == 1500)
		return (struct proto_mssfix){ 1492, PROTO_MSSFIX_MTU };
	return (struct proto_mssfix){ tun_mtu, PROTO_MSSFIX_FIXED };
}

/* The longest plaintext that fits into a record of @len bytes. */
static long text_room(const struct ncp_result *ncp, long len)
{
	len -= ncp->data_v1 ? 1 : 4;				/* opcode, peer id */
	if (!ncp->cipher || !ncp->cipher->cbc)
		return len - (ncp->epoch ? 8 : 4) - 16;		/* packet id, tag */
	len -= proto_digest_len(ncp->digest) + CBC_BLOCK_LEN;	/* HMAC, IV */
	return len - len % CBC_BLOCK_LEN - 4 - 1;		/* packet id, padding */
}

uint16_t proto_mss(struct proto_mssfix mssfix, const struct ncp_result *ncp,
		   bool outer_ipv6, bool outer_tcp)
{
	long mss = mssfix.size;

	if (!mssfix.size)
		return 0;

	if (mssfix.mode == PROTO_MSSFIX_MTU)
		mss -= (outer_ipv6 ? 40 : 20) + (outer_tcp ? 20 : 8);
	if (mssfix.mode != PROTO_MSSFIX_FIXED) {
		mss -= outer_tcp ? 2 : 0;		/* length prefix */
		mss = text_room(ncp, mss);
		mss -= ncp->fragment.size ? FRAGMENT_HEADER_LEN : 0;
		mss -= ncp->framing == OVPN_FRAMING_LZO_STUB ||
		       ncp->framing == OVPN_FRAMING_STUB;
	}
	mss -= 40;	/* inner IPv4 and TCP headers */
	return MIN(MAX(mss, OVPN_MIN_MSSFIX), UINT16_MAX);
}
