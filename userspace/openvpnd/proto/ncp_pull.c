// SPDX-License-Identifier: MIT
/* The pushed options by which a client learns the terms. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/ncp.h"

#define BLANKS " \t"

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
