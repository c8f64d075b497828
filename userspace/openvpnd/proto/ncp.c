// SPDX-License-Identifier: MIT
/* Negotiates the cipher, peer id, compression framing and protocol flags. */
#include "proto/ncp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"

#define MIN_ANNOUNCED_MTU	1600

#define BLANKS " \t"

static const struct proto_cipher ciphers[PROTO_MAX_CIPHERS] = {
	{ "AES-128-GCM", OVPN_CIPHER_ALG_AES_GCM, 16 },
	{ "AES-192-GCM", OVPN_CIPHER_ALG_AES_GCM, 24 },
	{ "AES-256-GCM", OVPN_CIPHER_ALG_AES_GCM, 32 },
	{ "CHACHA20-POLY1305", OVPN_CIPHER_ALG_CHACHA20_POLY1305, 32 },
};

static const struct {
	const char *announced_by;
	const char *option;
} stubs[] = {
	[OVPN_FRAMING_LZO_STUB] = { "IV_LZO_STUB", "comp-lzo no" },
	[OVPN_FRAMING_STUB] = { "IV_COMP_STUB", "compress stub" },
	[OVPN_FRAMING_STUB_V2] = { "IV_COMP_STUBv2", "compress stub-v2" },
};

const struct proto_cipher *proto_cipher_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(ciphers); i++)
		if (!strcasecmp(name, ciphers[i].name))
			return &ciphers[i];
	return NULL;
}

const struct proto_cipher *ncp_offered_cipher(const struct ncp_offer *offer, const char *name)
{
	for (size_t i = 0; offer->ciphers[i]; i++)
		if (!strcasecmp(name, offer->ciphers[i]->name))
			return offer->ciphers[i];
	return NULL;
}

static void format_ciphers(const struct ncp_offer *offer, char *text,
			   size_t size)
{
	size_t len = 0;

	text[0] = '\0';
	for (size_t i = 0; offer->ciphers[i] && len < size; i++)
		len += snprintf(text + len, size - len, "%s%s", i ? ":" : "",
				offer->ciphers[i]->name);
}

/*
 * Finds "@key" or "@key@assign value" among the items of @list, which end at
 * any of @separators. @value may be NULL if @size is 0.
 */
static bool find_item(const char *list, const char *separators, const char *key,
		      char assign, char *value, size_t size)
{
	size_t key_len = strlen(key);

	while (*list) {
		size_t len = strcspn(list, separators);

		if (len >= key_len && !strncasecmp(list, key, key_len) &&
		    (len == key_len || list[key_len] == assign)) {
			size_t skip = MIN(len, key_len + 1);

			if (size)
				snprintf(value, size, "%.*s", (int)(len - skip),
					 list + skip);
			return true;
		}
		list += len;
		list += strspn(list, separators);
	}
	return false;
}

bool proto_peer_info_get(const char *peer_info, const char *key, char *value,
			 size_t size)
{
	return find_item(peer_info, "\r\n", key, '=', value, size);
}

unsigned long proto_peer_info_number(const char *peer_info, const char *key)
{
	char value[16];

	if (!proto_peer_info_get(peer_info, key, value, sizeof(value)))
		return 0;
	return strtoul(value, NULL, 10);
}

bool proto_peer_supports(const struct key_method_msg *key_msg, enum iv_proto_flag flag)
{
	return proto_peer_info_number(key_msg->peer_info, "IV_PROTO") & flag;
}

static bool options_get(const char *options, const char *key, char *value,
			size_t size)
{
	return find_item(options, ",", key, ' ', value, size);
}

void ncp_offer_peer_info(const struct ncp_offer *offer, const char *extra,
			 char *text, size_t size)
{
	const unsigned int pulling = IV_PROTO_REQUEST_PUSH | IV_PROTO_AUTH_PENDING_KW |
				     IV_PROTO_AUTH_FAIL_TEMP;
	unsigned int bits = IV_PROTO_DATA_V2 | IV_PROTO_TLS_KEY_EXPORT | IV_PROTO_CC_EXIT_NOTIFY |
			    IV_PROTO_DYN_TLS_CRYPT |
			    (offer->p2p ? IV_PROTO_NCP_P2P : pulling) |
			    (offer->epoch ? IV_PROTO_DATA_EPOCH : 0);
	/* To OpenVPN 2.4, IV_NCP=2 promises both AES-128-GCM and AES-256-GCM. */
	bool ncp = !offer->p2p && ncp_offered_cipher(offer, "AES-128-GCM") &&
		   ncp_offered_cipher(offer, "AES-256-GCM");
	char list[64];

	format_ciphers(offer, list, sizeof(list));
	/* Servers read IV_VER as the level of the protocol. */
	snprintf(text, size,
		 "IV_VER=2.6.0\nIV_PLAT=linux\nIV_TCPNL=1\nIV_MTU=%u\n%sIV_CIPHERS=%s\nIV_PROTO=%u\nIV_LZO_STUB=1\nIV_COMP_STUB=1\nIV_COMP_STUBv2=1\n%s%s",
		 MAX(MAX(offer->tun_mtu, offer->tun_mtu_max), MIN_ANNOUNCED_MTU),
		 ncp ? "IV_NCP=2\n" : "", list, bits,
		 proto_peer_info_get(extra, "IV_GUI_VER", NULL, 0) ? "" :
			"IV_GUI_VER=openvpnd\n", extra);
}

static char *next_option(struct ncp_push *push)
{
	return push->options[push->count++];
}

#define push_option(push, ...) \
	snprintf(next_option(push), sizeof((push)->options[0]), __VA_ARGS__)

/* Lists the peer's ciphers, and returns whether it can be told which to use. */
static bool list_ciphers(const struct key_method_msg *peer, char *list, size_t size)
{
	char fixed[32] = "";
	bool negotiates;

	if (proto_peer_info_get(peer->peer_info, "IV_CIPHERS", list, size))
		return true;
	negotiates = proto_peer_info_number(peer->peer_info, "IV_NCP") >= 2;
	options_get(peer->options, "cipher", fixed, sizeof(fixed));
	snprintf(list, size, "%s%s", negotiates ? "AES-256-GCM:AES-128-GCM:" : "",
		 fixed);
	return negotiates;
}

static const struct proto_cipher *first_of_ours(const struct ncp_offer *offer,
						const char *theirs)
{
	for (size_t i = 0; offer->ciphers[i]; i++)
		if (find_item(theirs, ":", offer->ciphers[i]->name, '\0', NULL, 0))
			return offer->ciphers[i];
	return NULL;
}

static const struct proto_cipher *first_of_theirs(const struct ncp_offer *offer,
						  const char *theirs)
{
	const struct proto_cipher *cipher = NULL;
	char name[32];

	while (*theirs && !cipher) {
		int len = (int)strcspn(theirs, ":");

		snprintf(name, sizeof(name), "%.*s", len, theirs);
		cipher = ncp_offered_cipher(offer, name);
		theirs += len + (theirs[len] == ':');
	}
	return cipher;
}

/* For a peer that cannot negotiate, and has the cipher @fixed or names none. */
static const struct proto_cipher *fall_back(const struct ncp_offer *offer,
					    const char *fixed)
{
	if (offer->fallback && (!*fixed || !strcasecmp(fixed, offer->fallback->name)))
		return offer->fallback;
	return NULL;
}

/* Returns whether the peer negotiates, or -1. The TLS server's order decides. */
static int choose_cipher(struct ncp_result *ncp, const struct ncp_offer *offer,
			 const struct key_method_msg *peer, bool server,
			 struct errmsg *cause)
{
	char theirs[256], ours[64];
	bool negotiates = list_ciphers(peer, theirs, sizeof(theirs));
	const struct proto_cipher *peer_first = first_of_theirs(offer, theirs);

	if (!peer_first)
		ncp->cipher = negotiates ? NULL : fall_back(offer, theirs);
	else if (!server || (offer->prefer_client_chacha &&
			     peer_first->alg == OVPN_CIPHER_ALG_CHACHA20_POLY1305))
		ncp->cipher = peer_first;
	else
		ncp->cipher = first_of_ours(offer, theirs);
	if (ncp->cipher)
		return negotiates;

	format_ciphers(offer, ours, sizeof(ours));
	errmsg_set(cause, "no shared cipher: the %s has '%s' and our data-ciphers is '%s'",
		   offer->p2p ? "peer" : "client", theirs, ours);
	return -1;
}

static bool supports_stub(const struct key_method_msg *client,
			  enum ovpn_framing framing)
{
	return proto_peer_info_number(client->peer_info, stubs[framing].announced_by);
}

/*
 * Pushing a stub also stops a client that would really compress. stub-v2 adds no
 * byte to a packet, and is the only one that OpenVPN 3 takes by default.
 */
static void choose_framing(struct ncp_result *ncp,
			   struct ncp_push *push,
			   const struct ncp_offer *offer,
			   const struct key_method_msg *client)
{
	bool client_frames = options_get(client->options, "comp-lzo", NULL, 0);
	enum ovpn_framing framing = offer->framing;

	if (framing == OVPN_FRAMING_NONE && !client_frames)
		return;
	if (supports_stub(client, OVPN_FRAMING_STUB_V2))
		framing = OVPN_FRAMING_STUB_V2;
	else if (framing == OVPN_FRAMING_NONE || framing == OVPN_FRAMING_STUB_V2)
		framing = OVPN_FRAMING_LZO_STUB;
	if (client_frames || supports_stub(client, framing)) {
		ncp->framing = framing;
		push_option(push, "%s", stubs[framing].option);
	}
}

int ncp_choose(struct ncp_result *ncp, struct ncp_push *push,
	       const struct ncp_offer *offer,
	       const struct key_method_msg *client, uint32_t peer_id,
	       struct errmsg *cause)
{
	unsigned long bits = proto_peer_info_number(client->peer_info, "IV_PROTO");
	int negotiates;

	*ncp = (struct ncp_result){
		.peer_id = peer_id,
		.data_v1 = !(bits & IV_PROTO_DATA_V2),
		.early_push = bits & IV_PROTO_REQUEST_PUSH,
		.exporter = bits & IV_PROTO_TLS_KEY_EXPORT,
		.cc_exit = bits & IV_PROTO_CC_EXIT_NOTIFY,
	};
	push->count = 0;

	if (!ncp->data_v1)
		push_option(push, "peer-id %u", peer_id);
	negotiates = choose_cipher(ncp, offer, client, true, cause);
	if (negotiates < 0)
		return -1;
	if (negotiates)
		push_option(push, "cipher %s", ncp->cipher->name);
	choose_framing(ncp, push, offer, client);

	if (ncp->cc_exit) {
		ncp->dynamic_tls_crypt = bits & IV_PROTO_DYN_TLS_CRYPT;
		ncp->epoch = offer->epoch && !ncp->data_v1 &&
			     bits & IV_PROTO_DATA_EPOCH;
		push_option(push, "protocol-flags cc-exit%s%s%s",
			    ncp->exporter ? " tls-ekm" : "",
			    ncp->dynamic_tls_crypt ? " dyn-tls-crypt" : "",
			    ncp->epoch ? " aead-epoch" : "");
	} else if (ncp->exporter) {
		push_option(push, "key-derivation tls-ekm");
	}
	return 0;
}

int ncp_negotiate_p2p(struct ncp_result *ncp, const struct ncp_offer *offer,
		      const struct key_method_msg *peer, bool server,
		      struct errmsg *cause)
{
	unsigned long bits = proto_peer_info_number(peer->peer_info, "IV_PROTO");

	if (!(bits & IV_PROTO_NCP_P2P))
		bits = 0;
	*ncp = (struct ncp_result){
		.peer_id = OVPN_PEER_ID_NONE,
		.framing = offer->framing,
		.data_v1 = !(bits & IV_PROTO_DATA_V2),
		.exporter = bits & IV_PROTO_TLS_KEY_EXPORT,
		.epoch = offer->epoch && bits & IV_PROTO_DATA_V2 && bits & IV_PROTO_DATA_EPOCH,
		.cc_exit = bits & IV_PROTO_CC_EXIT_NOTIFY,
		.dynamic_tls_crypt = bits & IV_PROTO_DYN_TLS_CRYPT,
	};
	return choose_cipher(ncp, offer, peer, server, cause) < 0 ? -1 : 0;
}

void ncp_result_init(struct ncp_result *ncp,
		     const struct ncp_offer *offer,
		     const struct key_method_msg *server)
{
	char cipher[32] = "";

	options_get(server->options, "cipher", cipher, sizeof(cipher));
	*ncp = (struct ncp_result){
		.cipher = ncp_offered_cipher(offer, cipher) ?: fall_back(offer, cipher),
		.peer_id = OVPN_PEER_ID_NONE,
		.data_v1 = true,
		.framing = offer->framing,
	};
}

/* A pull_*() function applies one argument, "" if absent, and returns an error text or NULL. */
static const char *pull_cipher(struct ncp_result *ncp,
			       const struct ncp_offer *offer, const char *arg)
{
	ncp->cipher = ncp_offered_cipher(offer, arg);
	return ncp->cipher ? NULL : "it is not in our data-ciphers";
}

static const char *pull_peer_id(struct ncp_result *ncp, const char *arg)
{
	char *end;
	unsigned long id = strtoul(arg, &end, 10);

	if (end == arg || *end || id > OVPN_PEER_ID_NONE)
		return "a peer id is a number of 24 bits";
	ncp->peer_id = id;
	ncp->data_v1 = false;
	return NULL;
}

static const char *pull_flag(struct ncp_result *ncp,
			     const struct ncp_offer *offer, const char *arg)
{
	if (!strcmp(arg, "cc-exit"))
		ncp->cc_exit = true;
	else if (!strcmp(arg, "tls-ekm"))
		ncp->exporter = true;
	else if (!strcmp(arg, "dyn-tls-crypt"))
		ncp->dynamic_tls_crypt = true;
	else if (!strcmp(arg, "aead-epoch") && offer->epoch)
		ncp->epoch = true;
	else
		return "it has a feature that we did not offer";
	return NULL;
}

static const char *pull_framing(struct ncp_result *ncp, bool lzo,
				const char *arg)
{
	if (lzo && !strcmp(arg, "no"))
		ncp->framing = OVPN_FRAMING_LZO_STUB;
	else if (!lzo && (!*arg || !strcmp(arg, "stub")))
		ncp->framing = OVPN_FRAMING_STUB;
	else if (!lzo && !strcmp(arg, "stub-v2"))
		ncp->framing = OVPN_FRAMING_STUB_V2;
	else
		return "we do not compress; the server needs 'compress migrate' or a stub";
	return NULL;
}

/* Moves *@text past the word, which is cut to fit. */
static void next_word(const char **text, char *word, size_t size)
{
	size_t len;

	*text += strspn(*text, BLANKS "\"'");
	len = strcspn(*text, BLANKS "\"'");
	snprintf(word, size, "%.*s", (int)len, *text);
	*text += len;
}

int ncp_pull(struct ncp_result *ncp, const struct ncp_offer *offer,
	     const char *option, struct errmsg *cause)
{
	const char *rest = option, *error = NULL;
	char name[32], arg[32];

	next_word(&rest, name, sizeof(name));
	next_word(&rest, arg, sizeof(arg));

	if (!strcmp(name, "cipher")) {
		error = pull_cipher(ncp, offer, arg);
	} else if (!strcmp(name, "peer-id")) {
		error = pull_peer_id(ncp, arg);
	} else if (!strcmp(name, "protocol-flags") ||
		   !strcmp(name, "key-derivation")) {
		for (; *arg && !error; next_word(&rest, arg, sizeof(arg)))
			error = pull_flag(ncp, offer, arg);
	} else if (!strcmp(name, "comp-lzo") || !strcmp(name, "compress")) {
		error = pull_framing(ncp, !strcmp(name, "comp-lzo"), arg);
	} else {
		return 0;
	}
	if (error)
		return errmsg_set(cause, "the server pushed '%.128s': %s", option,
				  error);
	return 1;
}
