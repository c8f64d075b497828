// SPDX-License-Identifier: MIT
/* The tables of parameters and commands. */
#include <limits.h>
#include <string.h>

#include "commands.h"
#include "daemon/commands.h"
#include "device/commands.h"
#include "doctor/doctor.h"
#include "pki/commands.h"
#include "pki/server_dir.h"

#define MAX_SECONDS 86400

const struct param ctl_params[PARAM_COUNT] = {
#define P(id, word, form, kind, ...) \
	[id] = { .keyword = (word), .syntax = (form), .type = (kind), .help = __VA_ARGS__ }
	P(P_DEV, NULL, "DEV", TYPE_TEXT, NULL),
	P(P_NEW_DEV, NULL, "DEV", TYPE_TEXT, NULL),
	P(P_CONNECTED, NULL, "NAME", TYPE_TEXT, NULL),
	P(P_PEER, NULL, "ID", TYPE_NUMBER, NULL, .max = OVPN_PEER_ID_NONE),
	P(P_TRANSPORT, NULL, "udp|tcp", TYPE_CHOICE, NULL),
	P(P_KEY_FILE, NULL, "FILE", TYPE_PATH, NULL),
	P(P_FILE1, NULL, "FILE1", TYPE_PATH, NULL),
	P(P_FILE2, NULL, "FILE2", TYPE_PATH, NULL),
	P(P_WHICH_SLOT, NULL, "primary|secondary", TYPE_CHOICE, NULL),
	P(P_HOST, NULL, "HOST", TYPE_TEXT, NULL),
	P(P_NEW_CLIENT, NULL, "NAME", TYPE_TEXT, NULL),
	P(P_CLIENT, NULL, "NAME", TYPE_TEXT, NULL),
	P(P_PKI, NULL, "PKI", TYPE_PATH, NULL),
	P(P_CONFIG, NULL, "CONFIG", TYPE_PATH, NULL),
	P(P_SAMPLE, NULL, "PROFILE", TYPE_PATH, NULL),

	P(P_MODE, "mode", "p2p|mp", TYPE_CHOICE,
	  "one peer (the default) or many"),
	P(P_MTU, "mtu", "N", TYPE_NUMBER, "largest packet inside the tunnel",
	  .min = 68, .max = UINT16_MAX),
	P(P_ADDRESS, "address", "ADDR/LEN", TYPE_PREFIX,
	  "add an address; may be repeated"),
	P(P_STATE, "state", "up|down", TYPE_SWITCH, "a new device is up"),
	P(P_CLIENT_TO_CLIENT, "client-to-client", "on|off", TYPE_SWITCH,
	  "pass packets between peers (mp only)"),

	P(P_REMOTE, "remote", "ENDPOINT", TYPE_REMOTE_ENDPOINT,
	  "the other end, as HOST:PORT or [IPV6]:PORT"),
	P(P_LOCAL, "local", "ENDPOINT", TYPE_LOCAL_ENDPOINT,
	  "this end; a port alone means every address"),
	P(P_LISTEN, "listen", "ENDPOINT", TYPE_LOCAL_ENDPOINT,
	  "accept one TCP connection here"),
	P(P_SOURCE, "source", "ADDR", TYPE_IP,
	  "outer source address, given with remote"),
	P(P_VPN4, "vpn4", "ADDR|none", TYPE_IPV4_OR_NONE,
	  "the peer's IPv4 address in the tunnel"),
	P(P_VPN6, "vpn6", "ADDR|none", TYPE_IPV6_OR_NONE,
	  "the peer's IPv6 address in the tunnel"),
	P(P_KEEPALIVE_INTERVAL, "keepalive-interval", "SECS", TYPE_NUMBER,
	  "ping after this long idle; 0 is off", .max = OVPN_MAX_KEEPALIVE),
	P(P_KEEPALIVE_TIMEOUT, "keepalive-timeout", "SECS", TYPE_NUMBER,
	  "delete after this long unheard; 0 is off", .max = OVPN_MAX_KEEPALIVE),
	P(P_MSSFIX, "mssfix", "N", TYPE_NUMBER,
	  "clamp TCP's MSS (IPv6: N - 20); 0 is off", .max = UINT16_MAX),
	P(P_FRAMING, "framing", "none|lzo-stub|stub|stub-v2", TYPE_CHOICE,
	  "for a peer that is set up for compression"),
	P(P_DATA_V1, "data-v1", "on|off", TYPE_SWITCH,
	  "send DATA_V1, which has no peer id"),
	P(P_PASSTOS, "passtos", "on|off", TYPE_SWITCH,
	  "copy the inner DSCP to the outer header"),
	P(P_FLOAT, "float", "on|off", TYPE_SWITCH,
	  "follow the peer to a new address (default on)"),

	P(P_WAIT, "wait", "SECS", TYPE_NUMBER,
	  "how long to listen (default 60) or to retry", .min = 1,
	  .max = MAX_SECONDS),
	P(P_MARK, "mark", "N", TYPE_NUMBER, "the socket's firewall mark",
	  .max = UINT32_MAX),
	P(P_BIND_DEV, "bind-dev", "IFNAME", TYPE_TEXT,
	  "bind the socket to an interface or VRF"),
	P(P_SOCKET_NETNS, "socket-netns", "NAME", TYPE_TEXT,
	  "make the socket in another network namespace"),
	P(P_FD, "fd", "N", TYPE_NUMBER,
	  "use this inherited socket, and keep it open", .max = INT_MAX),
	P(P_COOKIE, "cookie", "N", TYPE_NUMBER,
	  "echoed in notices; random by default", .max = UINT64_MAX),

	P(P_CIPHER, "cipher",
	  "AES-256-GCM|AES-192-GCM|AES-128-GCM|CHACHA20-POLY1305", TYPE_CHOICE,
	  "the first is the default"),
	P(P_FORMAT, "format", "classic|epoch", TYPE_CHOICE,
	  "epoch keys renew themselves as they wear"),
	P(P_SLOT, "slot", "primary|secondary", TYPE_CHOICE,
	  "only the primary, the default, sends"),
	P(P_KEY_ID, "key-id", "N", TYPE_NUMBER,
	  "0 (the default) to 7, the same at both ends", .max = OVPN_MAX_KEY_ID),
	P(P_PACKET_LIMIT, "packet-limit", "N", TYPE_NUMBER,
	  "wear out after this many packets", .min = OVPN_MIN_PACKET_LIMIT,
	  .max = UINT64_MAX),
	P(P_BLOCK_LIMIT, "block-limit", "N", TYPE_NUMBER,
	  "wear out after this many 16-byte blocks", .min = OVPN_MIN_BLOCK_LIMIT,
	  .max = UINT64_MAX),

	P(P_HEX, "hex", "HEX", TYPE_TEXT, "the packet, two digits a byte"),
	P(P_PACKET_FILE, "file", "FILE", TYPE_PATH,
	  "the packet's bytes; - is standard input"),
	P(P_COUNT, "count", "N", TYPE_NUMBER, "end after this many events or views",
	  .min = 1, .max = UINT32_MAX),
	P(P_TIMEOUT, "timeout", "SECS", TYPE_NUMBER,
	  "end after this long; fail if short of count", .min = 1,
	  .max = MAX_SECONDS),
	P(P_INTERVAL, "interval", "SECS", TYPE_NUMBER, "between two views; 2 by default",
	  .min = 1, .max = MAX_SECONDS),
	P(P_ROWS, "rows", "N", TYPE_NUMBER, "how many clients; by default what fits, or 20",
	  .min = 1, .max = UINT32_MAX),
	P(P_BY, "by", "common-name|username", TYPE_CHOICE, "what NAME is; the first by default"),
	P(P_RECONNECT, "reconnect", "on|off", TYPE_SWITCH,
	  "off tells the client to exit instead"),
	P(P_RATE, "rate", "N", TYPE_NUMBER, "clients a second; 100 by default, 0 moves none",
	  .max = OVPN_MAX_PEERS),
	P(P_DRAIN_WAIT, "wait", "SECS", TYPE_NUMBER,
	  "fail if clients remain this long; 0 returns at once", .max = MAX_SECONDS),

	P(P_REQUEST, "request", "FILE", TYPE_PATH,
	  "sign the client's own request; make no key"),
	P(P_PASSPHRASE, "passphrase", "FILE", TYPE_PATH,
	  "encrypt the key with its first line; - asks"),
	P(P_CA_PASSPHRASE, "ca-passphrase", "FILE", TYPE_PATH,
	  "opens an encrypted CA key, instead of asking"),
	P(P_WITHIN, "days", "N", TYPE_NUMBER, "how far to look ahead; 30 by default",
	  .max = 100 * 366),

	P(P_PORT, "port", "N", TYPE_NUMBER, "1194 by default", .min = 1,
	  .max = UINT16_MAX),
	P(P_PROTO, "proto", "udp|tcp", TYPE_CHOICE, "udp, the default, is faster"),
	P(P_NETWORK, "network", "ADDR/LEN", TYPE_IPV4_NETWORK,
	  "the tunnel's addresses; 10.8.0.0/24 by default", .min = 16, .max = 29),
	P(P_NETWORK6, "network6", "ADDR/LEN", TYPE_IPV6_NETWORK,
	  "IPv6 addresses as well", .min = 64, .max = 112),
	P(P_GATEWAY, "gateway", "NETWORKS", TYPE_TEXT,
	  "let clients reach ADDR/LEN,... or 'all'"),
	P(P_DNS, "dns", "ADDRS", TYPE_TEXT, "clients' name servers, as ADDR,..."),
	P(P_MASQUERADE, "masquerade", "on|off", TYPE_SWITCH,
	  "off needs a route back to the tunnel"),
	P(P_PROFILE, "file", "FILE", TYPE_PATH,
	  "NAME.ovpn by default; - is standard output"),
	P(P_DAYS, "days", "N", TYPE_NUMBER, "how long it works; ten years by default",
	  .min = 1, .max = PKI_CA_DAYS),
	P(P_SERVER, "server", "NAME", TYPE_TEXT,
	  "the server's name; " SERVER_DIR_DEFAULT_NAME " by default"),
	P(P_DIR, "dir", "DIR", TYPE_PATH, SERVER_DIR_DEFAULT_PARENT " by default"),
#undef P
};

#define DEVICE_SETTINGS (PARAM(P_MTU) | PARAM(P_ADDRESS) | PARAM(P_STATE) | \
			 PARAM(P_CLIENT_TO_CLIENT))
#define PEER_SETTINGS (PARAM(P_REMOTE) | PARAM(P_SOURCE) | PARAM(P_VPN4) | \
		       PARAM(P_VPN6) | PARAM(P_KEEPALIVE_INTERVAL) | \
		       PARAM(P_KEEPALIVE_TIMEOUT) | PARAM(P_MSSFIX) | \
		       PARAM(P_FRAMING) | PARAM(P_DATA_V1) | \
		       PARAM(P_PASSTOS) | PARAM(P_FLOAT))
#define SOCKET_SETTINGS (PARAM(P_LOCAL) | PARAM(P_LISTEN) | PARAM(P_WAIT) | \
			 PARAM(P_MARK) | PARAM(P_BIND_DEV) | \
			 PARAM(P_SOCKET_NETNS))
#define WATCH_LIMITS (PARAM(P_COUNT) | PARAM(P_TIMEOUT))
#define WHICH_SERVER (PARAM(P_SERVER) | PARAM(P_DIR))
#define WHICH_CA (WHICH_SERVER | PARAM(P_CA_PASSPHRASE))
#define PROFILE_SETTINGS (PARAM(P_PROFILE) | PARAM(P_DAYS) | PARAM(P_REQUEST) | \
			  PARAM(P_PASSPHRASE))

static const char *check_settings(const struct args *args)
{
	uint64_t mssfix = args->of[P_MSSFIX].number;

	if (mssfix && mssfix < OVPN_MIN_MSSFIX)
		return "mssfix must be 0 or at least 64";
	if (args_has(args, P_SOURCE) && !args_has(args, P_REMOTE))
		return "source needs remote";
	return NULL;
}

static const char *check_set(const struct args *args)
{
	if (!(args->given & (DEVICE_SETTINGS | PEER_SETTINGS)))
		return "there is nothing to set";
	return check_settings(args);
}

static const char *check_transport(const struct args *args)
{
	if (args_has(args, P_FD) && (args->given & SOCKET_SETTINGS))
		return "fd takes the socket as it is: leave out local, listen, wait, mark, bind-dev and socket-netns";

	if (args->of[P_TRANSPORT].number == TRANSPORT_UDP) {
		if (args_has(args, P_LISTEN) || args_has(args, P_WAIT))
			return "listen and wait are for tcp; udp takes local and remote";
		return args_has(args, P_REMOTE) ? NULL : "udp needs remote";
	}

	if (args_has(args, P_SOURCE))
		return "source is for udp; tcp takes local";
	if (args_has(args, P_LISTEN) && args_has(args, P_LOCAL))
		return "listen is the local endpoint: leave out local";
	if (args_has(args, P_REMOTE) + args_has(args, P_LISTEN) +
	    args_has(args, P_FD) != 1)
		return "tcp needs one of remote, listen and fd";
	return NULL;
}

static const char *check_peer_add(const struct args *args)
{
	return check_transport(args) ?: check_settings(args);
}

static const char *check_key_generate(const struct args *args)
{
	if (!strcmp(args->of[P_FILE1].text, args->of[P_FILE2].text))
		return "each end needs a file of its own";
	return NULL;
}

static const char *check_control_send(const struct args *args)
{
	if (args_has(args, P_HEX) == args_has(args, P_PACKET_FILE))
		return "give the packet as either hex or file";
	return NULL;
}

static const char *check_profile(const struct args *args)
{
	if (args_has(args, P_REQUEST) && args_has(args, P_PASSPHRASE))
		return "with request the profile has no key to encrypt: leave out passphrase";
	return server_dir_check_names(args);
}

const struct command ctl_commands[] = {
	{
		.group = "show", .run = cmd_show,
		.positionals = { P_DEV, P_PEER }, .optional = 2,
		.summary = "Show devices with their peers, keys and counters",
		.details = "This is the default command. Key material is never shown.",
	}, {
		.group = "top", .run = cmd_top,
		.positionals = { P_DEV }, .optional = 1,
		.keywords = PARAM(P_COUNT) | PARAM(P_INTERVAL) | PARAM(P_ROWS),
		.summary = "Watch the busiest clients, and why the last ones left",
		.details = "Rates are in bits a second, inside the tunnel. Ctrl-C ends it.",
	}, {
		.group = "disconnect", .run = cmd_disconnect,
		.positionals = { P_CONNECTED, P_DEV }, .optional = 1,
		.keywords = PARAM(P_BY) | PARAM(P_RECONNECT),
		.summary = "Disconnect a client by name",
		.details =
		"It ends each connection of that name, on DEV or on every running server. The\n"
		"client may come back; 'ovpnctl client revoke' shuts it out.",
	}, {
		.group = "drain", .run = cmd_drain,
		.positionals = { P_DEV }, .optional = 1,
		.keywords = PARAM(P_RATE) | PARAM(P_DRAIN_WAIT),
		.summary = "Send a server's clients, and new ones, to other servers",
		.details =
		"It drains DEV, or every running server, and returns when no client is left. With\n"
		"rate 0 it waits only if told to. Ctrl-C ends the wait, and not the draining.",
	}, {
		.group = "undrain", .run = cmd_undrain,
		.positionals = { P_DEV }, .optional = 1,
		.summary = "Have a draining server take clients again",
	}, {
		.group = "init", .run = cmd_init,
		.positionals = { P_HOST },
		.keywords = PARAM(P_PORT) | PARAM(P_PROTO) | PARAM(P_NETWORK) |
			    PARAM(P_NETWORK6) | PARAM(P_GATEWAY) | PARAM(P_DNS) |
			    PARAM(P_MASQUERADE) | WHICH_SERVER,
		.check = server_dir_check_names,
		.summary = "Make a server's certificate authority, keys and config",
		.details =
		"HOST is the name or address at which clients find the server. The config is\n"
		"DIR/NAME.conf and the rest is in DIR/NAME/. Nothing is overwritten, and a port\n"
		"or a network that is in use is refused. 'gateway all' carries all the clients'\n"
		"traffic; it blocks their IPv6 unless you give network6.",
	}, {
		.group = "client", .verb = "add", .run = cmd_client_add,
		.positionals = { P_NEW_CLIENT },
		.keywords = PROFILE_SETTINGS | WHICH_CA, .check = check_profile,
		.summary = "Write a profile for a new client",
		.details =
		"The profile is one file of mode 0600, for openvpnd or any OpenVPN since 2.5.\n"
		"It holds the only copy of the client's private key, unless you give request.",
	}, {
		.group = "client", .verb = "renew", .run = cmd_client_renew,
		.positionals = { P_CLIENT },
		.keywords = PROFILE_SETTINGS | WHICH_CA, .check = check_profile,
		.summary = "Write a new profile for a client",
		.details = "The old profile works until it expires, or until 'ovpnctl client retire'.",
	}, {
		.group = "client", .verb = "retire", .run = cmd_client_retire,
		.positionals = { P_CLIENT },
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Revoke the profiles that a renewal has replaced",
		.details = "A running server disconnects whoever still uses one. The newest stays.",
	}, {
		.group = "client", .verb = "list", .run = cmd_client_list,
		.keywords = WHICH_SERVER, .check = server_dir_check_names,
		.summary = "List the clients that were given a profile",
	}, {
		.group = "client", .verb = "revoke", .run = cmd_client_revoke,
		.positionals = { P_CLIENT },
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Shut a client out",
		.details = "A running server disconnects it. The name is then free for a new profile.",
	}, {
		.group = "client", .verb = "repair", .run = cmd_client_repair,
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Mend the revocation list after restoring a backup",
		.details = "Adds to it whoever is in the folder revoked, and makes it anew if it is missing.",
	}, {
		.group = "server", .verb = "renew", .run = cmd_server_renew,
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Reissue the server's certificate",
		.details =
		"It keeps its key and its names, and lasts as long as the CA. Reload the server\n"
		"afterwards; openvpnd drops nobody, and no profile changes.",
	}, {
		.group = "crl", .verb = "renew", .run = cmd_crl_renew,
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Reissue the revocation list",
		.details = "It then lasts as long as the CA. A running server needs no reload.",
	}, {
		.group = "adopt", .run = cmd_adopt,
		.positionals = { P_PKI, P_CONFIG, P_SAMPLE },
		.keywords = WHICH_CA, .check = server_dir_check_names,
		.summary = "Take over a server's easy-rsa PKI",
		.details =
		"Copies the CA, and what it has issued and revoked, from the folder PKI to\n"
		"DIR/NAME/. In the server's CONFIG it changes cert and crl-verify. PROFILE is any\n"
		"client's; new profiles get its settings. Existing profiles keep working.\n\n"
		"  ovpnctl adopt easy-rsa/pki /etc/openvpn/server/server.conf alice.ovpn",
	}, {
		.group = "expiring", .run = cmd_expiring,
		.keywords = PARAM(P_WITHIN) | WHICH_SERVER, .check = server_dir_check_names,
		.summary = "List the certificates and CRLs that expire soon",
		.details = "Those that have expired are listed too. If there are none, it prints nothing.",
	}, {
		.group = "device", .verb = "add", .run = cmd_device_add,
		.positionals = { P_NEW_DEV },
		.keywords = PARAM(P_MODE) | DEVICE_SETTINGS,
		.summary = "Create a device",
		.details = "Its mode cannot change later. A %d in DEV becomes the first free number.",
	}, {
		.group = "device", .verb = "set", .run = cmd_device_set,
		.positionals = { P_DEV },
		.keywords = DEVICE_SETTINGS, .check = check_set,
		.summary = "Change a device",
	}, {
		.group = "device", .verb = "del", .run = cmd_device_del,
		.positionals = { P_DEV },
		.summary = "Delete a device and its peers",
	}, {
		.group = "device", .verb = "list", .run = cmd_device_list,
		.summary = "List devices, one a line",
	}, {
		.group = "peer", .verb = "add", .run = cmd_peer_add,
		.positionals = { P_DEV, P_PEER, P_TRANSPORT },
		.keywords = PEER_SETTINGS | SOCKET_SETTINGS | PARAM(P_FD) |
			    PARAM(P_COOKIE),
		.check = check_peer_add,
		.summary = "Add a peer over UDP or TCP",
		.details =
		"Both ends use the same ID. UDP needs remote; peers with the same local share\n"
		"a socket. TCP connects to remote, or listens. On an mp device a peer needs\n"
		"vpn4 or vpn6; on a p2p device it replaces the one before. A small process,\n"
		"ovpnctl-hold, keeps the socket open until its last peer has gone.\n\n"
		"  ovpnctl peer add tun0 1 udp local 1194 remote 192.0.2.2:1194\n"
		"  ovpnctl peer add tun0 2 tcp listen 1194 vpn4 10.8.0.3",
	}, {
		.group = "peer", .verb = "set", .run = cmd_peer_set,
		.positionals = { P_DEV, P_PEER },
		.keywords = PEER_SETTINGS, .check = check_set,
		.summary = "Change a peer",
		.details = "What is not given stays as it is.",
	}, {
		.group = "peer", .verb = "del", .run = cmd_peer_del,
		.positionals = { P_DEV, P_PEER },
		.summary = "Delete a peer",
	}, {
		.group = "peer", .verb = "exit", .run = cmd_peer_exit,
		.positionals = { P_DEV, P_PEER },
		.summary = "Send a peer an exit notice",
		.details = "The other end then deletes its peer. This end's stays.",
	}, {
		.group = "peer", .verb = "list", .run = cmd_peer_list,
		.positionals = { P_DEV },
		.summary = "List a device's peers, one a line",
	}, {
		.group = "key", .verb = "generate", .run = cmd_key_generate,
		.positionals = { P_FILE1, P_FILE2 },
		.keywords = PARAM(P_CIPHER) | PARAM(P_FORMAT),
		.check = check_key_generate,
		.summary = "Write a pair of key files, one for each end",
		.details =
		"The files get mode 0600, and nothing is overwritten. One may be -, standard\n"
		"output, unless that is a terminal.",
	}, {
		.group = "key", .verb = "install", .run = cmd_key_install,
		.positionals = { P_DEV, P_PEER, P_KEY_FILE },
		.keywords = PARAM(P_SLOT) | PARAM(P_KEY_ID) |
			    PARAM(P_PACKET_LIMIT) | PARAM(P_BLOCK_LIMIT),
		.summary = "Give a peer a key, and destroy its file",
		.details =
		"Installing a key twice repeats nonces, which breaks the encryption, so FILE is\n"
		"wiped and removed once the module has taken it. With -, standard input, never\n"
		"sending the same key again is up to you.",
	}, {
		.group = "key", .verb = "swap", .run = cmd_key_swap,
		.positionals = { P_DEV, P_PEER },
		.summary = "Exchange a peer's primary and secondary keys",
		.details = "To lose nothing, install the secondary key at both ends first.",
	}, {
		.group = "key", .verb = "del", .run = cmd_key_del,
		.positionals = { P_DEV, P_PEER, P_WHICH_SLOT },
		.summary = "Delete one of a peer's keys",
	}, {
		.group = "control", .verb = "send", .run = cmd_control_send,
		.positionals = { P_DEV, P_PEER },
		.keywords = PARAM(P_HEX) | PARAM(P_PACKET_FILE),
		.check = check_control_send,
		.summary = "Send a peer a control packet",
		.details = "It has 4 to 4096 bytes, starts with its opcode and has no TCP length prefix.",
	}, {
		.group = "control", .verb = "watch", .run = cmd_control_watch,
		.positionals = { P_DEV }, .keywords = WATCH_LIMITS,
		.summary = "Print the control packets that a device receives",
		.details = "A device has one listener, so this is refused on one that openvpnd runs.",
	}, {
		.group = "monitor", .run = cmd_monitor,
		.positionals = { P_DEV }, .optional = 1, .keywords = WATCH_LIMITS,
		.summary = "Print notices: deleted peers, floats and worn keys",
	}, {
		.group = "doctor", .run = cmd_doctor,
		.keywords = PARAM(P_DIR),
		.summary = "Check the module, each MTU, and the servers' host",
		.details =
		"It looks at the ciphers and the CPU too. For each server's config in DIR, it\n"
		"looks for clashing ports and networks, forwarding that is off, and a firewall\n"
		"that drops clients' packets. The exit status is 1 if a check finds an error.",
	},
	{ }
};
