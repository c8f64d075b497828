// SPDX-License-Identifier: MIT
/* Computes the TCP MSS that the mssfix option asks for. */
#include <sys/param.h>

#include "proto/ncp.h"

struct proto_mssfix proto_mssfix_default(unsigned int tun_mtu)
{
	if (tun_mtu == 1500)
		return (struct proto_mssfix){ 1492, PROTO_MSSFIX_MTU };
	return (struct proto_mssfix){ tun_mtu, PROTO_MSSFIX_FIXED };
}

uint16_t proto_mss(struct proto_mssfix mssfix, const struct ncp_result *ncp,
		   bool outer_ipv6, bool outer_tcp)
{
	long mss = (long)mssfix.size - 40;	/* inner IPv4 and TCP headers */

	if (!mssfix.size)
		return 0;

	if (mssfix.mode == PROTO_MSSFIX_MTU)
		mss -= (outer_ipv6 ? 40 : 20) + (outer_tcp ? 20 : 8);
	if (mssfix.mode != PROTO_MSSFIX_FIXED) {
		mss -= outer_tcp ? 2 : 0;		/* length prefix */
		mss -= ncp->data_v1 ? 1 : 4;		/* opcode, peer id */
		mss -= (ncp->epoch ? 8 : 4) + 16;	/* packet id, tag */
		mss -= ncp->framing == OVPN_FRAMING_LZO_STUB ||
		       ncp->framing == OVPN_FRAMING_STUB;
	}
	return MIN(MAX(mss, OVPN_MIN_MSSFIX), UINT16_MAX);
}
