// SPDX-License-Identifier: MIT
/* Negotiates the cipher, peer id, compression framing and protocol flags. */
#include "proto/ncp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/macros.h"

#define MIN_ANNOUNCED_MTU	1600

#define CIPHER_LIST_SIZE	128

#define BLANKS " \t"

static const struct proto_cipher ciphers[PROTO_MAX_CIPHERS] = {
	{ "AES-128-GCM", OVPN_CIPHER_ALG_AES_GCM, .key_len = 16 },
	{ "AES-192-GCM", OVPN_CIPHER_ALG_AES_GCM, .key_len = 24 },
	{ "AES-256-GCM", OVPN_CIPHER_ALG_AES_GCM, .key_len = 32 },
	{ "CHACHA20-POLY1305", OVPN_CIPHER_ALG_CHACHA20_POLY1305, .key_len = 32 },
	{ "AES-128-CBC", .key_len = 16, .cbc = true },
	{ "AES-192-CBC", .key_len = 24, .cbc = true },
	{ "AES-256-CBC", .key_len = 32, .cbc = true },
};

static const struct {
	const char *option, *arg;
	struct proto_compression compression;
} compressions[] = {
	{ "comp-lzo", "", { OVPN_FRAMING_LZO_STUB, true } },
	{ "comp-lzo", "yes", { OVPN_FRAMING_LZO_STUB, true } },
	{ "comp-lzo", "adaptive", { OVPN_FRAMING_LZO_STUB, true } },
	{ "comp-lzo", "no", { OVPN_FRAMING_LZO_STUB, false } },
	{ "compress", "", { OVPN_FRAMING_STUB, false } },
	{ "compress", "stub", { OVPN_FRAMING_STUB, false } },
	{ "compress", "stub-v2", { OVPN_FRAMING_STUB_V2, false } },
	{ "compress", "lzo", { OVPN_FRAMING_LZO_STUB, true } },
	{ "compress", "lz4", { OVPN_FRAMING_STUB, true } },
	{ "compress", "lz4-v2", { OVPN_FRAMING_STUB_V2, true } },
	{ "compress", "migrate", { OVPN_FRAMING_NONE, false } },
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

const struct proto_compression *proto_compression_find(const char *option, const char *arg)
{
	for (size_t i = 0; i < ARRAY_SIZE(compressions); i++)
		if (!strcmp(option, compressions[i].option) &&
		    !strcasecmp(arg, compressions[i].arg))
			return &compressions[i].compression;
	return NULL;
}

const struct proto_cipher *ncp_offered_cipher(const struct ncp_offer *offer, const char *name)
{
	for (size_t i = 0; offer->ciphers[i]; i++)
		if (!strcasecmp(name, offer->ciphers[i]->name))
			return offer->ciphers[i];
	return NULL;
}

/* @offer without the ciphers that @offer->aead_only rules out. */
static struct ncp_offer usable_part(const struct ncp_offer *offer)
{
	struct ncp_offer usable = *offer;
	size_t count = 0;

	if (!offer->aead_only)
		return usable;
	for (size_t i = 0; offer->ciphers[i]; i++)
		if (!offer->ciphers[i]->cbc)
			usable.ciphers[count++] = offer->ciphers[i];
	usable.ciphers[count] = NULL;
	if (offer->fallback && offer->fallback->cbc)
		usable.fallback = NULL;
	return usable;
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

bool ncp_peer_has_framing(const struct key_method_msg *peer)
{
	return options_get(peer->options, "comp-lzo", NULL, 0);
}

int ncp_check_fragment(const struct ncp_result *ncp, const struct key_method_msg *peer,
		       struct errmsg *cause)
{
	bool theirs = options_get(peer->options, "mtu-dynamic", NULL, 0);

	/* A build for small devices sends "V0 UNDEF" in place of its options. */
	if (!options_get(peer->options, "dev-type", NULL, 0) || theirs == !!ncp->fragment.size)
		return 0;
	return errmsg_set(cause, "only %s has 'fragment'; give it on both ends, or on neither",
			  theirs ? "the other end" : "this end");
}

void ncp_offer_peer_info(const struct ncp_offer *offer, const char *extra,
			 char *text, size_t size)
{
	const unsigned int pulling = IV_PROTO_REQUEST_PUSH | IV_PROTO_AUTH_PENDING_KW |
				     IV_PROTO_AUTH_FAIL_TEMP | IV_PROTO_PUSH_UPDATE;
	unsigned int bits = IV_PROTO_DATA_V2 | IV_PROTO_TLS_KEY_EXPORT | IV_PROTO_CC_EXIT_NOTIFY |
			    IV_PROTO_DYN_TLS_CRYPT |
			    (offer->p2p ? IV_PROTO_NCP_P2P : pulling) |
			    (offer->epoch ? IV_PROTO_DATA_EPOCH : 0);
	/* To OpenVPN 2.4, IV_NCP=2 promises both AES-128-GCM and AES-256-GCM. */
	bool ncp = !offer->p2p && ncp_offered_cipher(offer, "AES-128-GCM") &&
		   ncp_offered_cipher(offer, "AES-256-GCM");
	const struct ncp_offer usable = usable_part(offer);
	char list[CIPHER_LIST_SIZE];

	format_ciphers(&usable, list, sizeof(list));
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

/* The TLS server's order decides. */
static const struct proto_cipher *shared_cipher(const struct ncp_offer *offer, const char *theirs,
						bool negotiates, bool server)
{
	const struct proto_cipher *peer_first = first_of_theirs(offer, theirs);

	if (!peer_first)
		return negotiates ? NULL : fall_back(offer, theirs);
	if (!server || (offer->prefer_client_chacha &&
			peer_first->alg == OVPN_CIPHER_ALG_CHACHA20_POLY1305))
		return peer_first;
	return first_of_ours(offer, theirs);
}

/*
 * Returns whether the peer negotiates, or -1. If only a cipher that @offer->aead_only rules
 * out is shared, that is chosen, so that the caller can refuse it by name.
 */
static int choose_cipher(struct ncp_result *ncp, const struct ncp_offer *offer,
			 const struct key_method_msg *peer, bool server,
			 struct errmsg *cause)
{
	const struct ncp_offer usable = usable_part(offer);
	char theirs[256], ours[CIPHER_LIST_SIZE];
	bool negotiates = list_ciphers(peer, theirs, sizeof(theirs));

	ncp->cipher = shared_cipher(&usable, theirs, negotiates, server) ?:
		      shared_cipher(offer, theirs, negotiates, server);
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
	bool client_frames = ncp_peer_has_framing(client);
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
		.digest = offer->digest,
		.peer_id = peer_id,
		.fragment = offer->fragment,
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
		ncp->epoch = offer->epoch && !ncp->data_v1 && !ncp->cipher->cbc &&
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
		.digest = offer->digest,
		.peer_id = OVPN_PEER_ID_NONE,
		.framing = offer->framing,
		.fragment = offer->fragment,
		.data_v1 = !(bits & IV_PROTO_DATA_V2),
		.exporter = bits & IV_PROTO_TLS_KEY_EXPORT,
		.epoch = offer->epoch && bits & IV_PROTO_DATA_V2 && bits & IV_PROTO_DATA_EPOCH,
		.cc_exit = bits & IV_PROTO_CC_EXIT_NOTIFY,
		.dynamic_tls_crypt = bits & IV_PROTO_DYN_TLS_CRYPT,
	};
	if (choose_cipher(ncp, offer, peer, server, cause) < 0)
		return -1;
	ncp->epoch &= !ncp->cipher->cbc;
	return 0;
}

void ncp_result_init(struct ncp_result *ncp,
		     const struct ncp_offer *offer,
		     const struct key_method_msg *server)
{
	char cipher[32] = "";

	options_get(server->options, "cipher", cipher, sizeof(cipher));
	*ncp = (struct ncp_result){
		.cipher = ncp_offered_cipher(offer, cipher) ?: fall_back(offer, cipher),
		.digest = offer->digest,
		.peer_id = OVPN_PEER_ID_NONE,
		.data_v1 = true,
		.framing = offer->framing,
		.fragment = offer->fragment,
	};
}

/* A pull_*() function applies one argument, "" if absent, and returns an error text or NULL. */
static const char *pull_cipher(struct ncp_result *ncp,
			       const struct ncp_offer *offer, const char *arg)
{
	ncp->cipher = *arg ? ncp_offered_cipher(offer, arg) ?: fall_back(offer, arg) : NULL;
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

static const char *pull_framing(struct ncp_result *ncp, const struct ncp_offer *offer,
				const char *option, const char *arg)
{
	const struct proto_compression *compression = proto_compression_find(option, arg);

	if (!compression)
		return "we know only LZO, LZ4 and the stubs";
	if (compression->real && offer->refuse_compression)
		return "'allow-compression no' forbids it; remove that, or the server's push";
	ncp->framing = compression->framing;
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
		error = pull_framing(ncp, offer, name, arg);
	} else {
		return 0;
	}
	if (error)
		return errmsg_set(cause, "the server pushed '%.128s': %s", option,
				  error);
	return 1;
}
