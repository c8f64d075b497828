// SPDX-License-Identifier: MIT
/* What we say to the options of OpenVPN that are not in our table. */
#include "config/parser.h"
#include "util/text.h"

#define NOT_YET "not supported by this version of openvpnd; "

static const struct other_options groups[] = {
	{ VERDICT_HARMLESS,
	  /* Always so, or without meaning on a kernel AEAD path */
	  "allow-compression auth-nocache cipher comp-noadapt dev-node "
	  "disable-occ engine fast-io http-proxy-retry key-method keysize "
	  "max-routes mute-replay-warnings persist-key ping-timer-rem "
	  "script-security socks-proxy-retry tun-ipv6 tun-mtu-extra txqueuelen "
	  /* Windows only */
	  "block-outside-dns dhcp-pre-release dhcp-release dhcp-renew ip-win32 "
	  "register-dns route-method",
	  NULL },

	{ VERDICT_LEAKS, "redirect-gateway block-ipv6",
	  NOT_YET "use 'route' and 'route-ipv6' for what must enter the tunnel" },

	{ VERDICT_REFUSED,
	  "auth-gen-token auth-gen-token-secret auth-user-pass-optional "
	  "auth-user-pass-verify capath ccd-exclusive client-config-dir "
	  "client-connect crl-verify disable management-client-auth "
	  "ns-cert-type peer-fingerprint remote-cert-eku remote-cert-ku "
	  "tls-cert-profile tls-crypt-v2 tls-crypt-v2-verify tls-remote "
	  "tls-verify username-as-common-name verify-client-cert verify-hash "
	  "verify-x509-name x509-username-field",
	  NOT_YET "it decides who gets in, so keep OpenVPN for this config unless the CA's signature is check enough" },
	{ VERDICT_REFUSED,
	  "auth-retry auth-token auth-token-user auth-user-pass static-challenge",
	  NOT_YET "log in with 'cert' and 'key' alone" },
	{ VERDICT_REFUSED, "askpass extra-certs pkcs12",
	  NOT_YET "give the chain in 'cert' and an unencrypted PEM key in 'key'" },
	{ VERDICT_REFUSED, "chroot daemon group nice syslog user writepid",
	  NOT_YET "remove it and leave this to the service manager; openvpnd needs only CAP_NET_ADMIN" },
	{ VERDICT_REFUSED, "disable-dco",
	  NOT_YET "remove it and load the ovpn kernel module" },
	{ VERDICT_REFUSED, "connection",
	  NOT_YET "list the servers as 'remote HOST PORT PROTO'" },
	{ VERDICT_REFUSED, "dhcp-option dns",
	  NOT_YET "set up name resolution on the host" },
	{ VERDICT_REFUSED,
	  "allow-pull-fqdn client-disconnect connect-freq data-ciphers-fallback "
	  "down down-pre ecdh-curve genkey ifconfig-ipv6-pool ifconfig-ipv6-push "
	  "ifconfig-noexec ifconfig-pool ifconfig-pool-persist ifconfig-push "
	  "inactive ipchange iroute iroute-ipv6 learn-address management "
	  "management-client-group management-client-user management-hold "
	  "management-query-passwords mtu-disc mute persist-local-ip "
	  "persist-remote-ip ping-exit push-peer-info push-remove push-reset "
	  "redirect-private remote-random-hostname route-delay route-noexec "
	  "route-pre-down route-up status status-version suppress-timestamps "
	  "tls-cipher tls-ciphersuites tls-exit tls-groups tls-timeout up "
	  "up-restart",
	  NOT_YET "remove it if you can do without, or keep OpenVPN for this config" },

	{ VERDICT_REFUSED, "fragment",
	  "not supported, as it changes every data packet; remove it on both ends and lower 'tun-mtu' or 'mssfix'" },
	{ VERDICT_REFUSED, "secret",
	  "static keys are not supported; use certificates, with the old key as 'tls-crypt'" },
	{ VERDICT_REFUSED, "server-bridge",
	  "layer 2 is not supported; use 'dev tun' and 'server', and route between the networks" },
	{ VERDICT_REFUSED, "http-proxy socks-proxy",
	  "proxies are not supported; connect directly, over TCP if UDP is blocked" },
	{ VERDICT_REFUSED, "port-share",
	  "not supported; give openvpnd a port of its own, or put a demultiplexer in front" },
	{ VERDICT_REFUSED, "plugin",
	  "plug-ins are not supported, and one usually decides who gets in; keep OpenVPN for this config" },
	{ VERDICT_REFUSED, "cryptoapicert pkcs11-id pkcs11-providers",
	  "key stores and tokens are not supported; give PEM files in 'cert' and 'key'" },
	{ VERDICT_REFUSED, "ncp-disable",
	  "removed in OpenVPN 2.6; name the one cipher in 'data-ciphers'" },
	{ VERDICT_REFUSED, "shaper",
	  "not supported; shape the device's traffic with tc(8)" },
};

const struct other_options *other_options_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (text_index(groups[i].names, ' ', name) >= 0)
			return &groups[i];
	return NULL;
}
