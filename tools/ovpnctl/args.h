/* SPDX-License-Identifier: MIT */
/*
 * The grammar of the command line. One table of parameters and one of commands
 * drive parsing, help and completion alike.
 */
#ifndef OVPNCTL_ARGS_H
#define OVPNCTL_ARGS_H

#include "libovpn/rtnl.h"

#define MAX_POSITIONALS	3
#define MAX_ADDRESSES	8

struct ctl;

enum param_id {
	P_NONE,
	/* Known by their position */
	P_DEV, P_NEW_DEV, P_PEER, P_TRANSPORT, P_KEY_FILE, P_FILE1, P_FILE2,
	P_WHICH_SLOT, P_HOST, P_NEW_CLIENT, P_CLIENT,
	/* Known by a keyword, in the order that help lists them */
	P_MODE, P_MTU, P_ADDRESS, P_STATE, P_CLIENT_TO_CLIENT,
	P_REMOTE, P_LOCAL, P_LISTEN, P_SOURCE, P_VPN4, P_VPN6,
	P_KEEPALIVE_INTERVAL, P_KEEPALIVE_TIMEOUT, P_MSSFIX, P_FRAMING,
	P_DATA_V1, P_PASSTOS, P_FLOAT,
	P_WAIT, P_MARK, P_BIND_DEV, P_SOCKET_NETNS, P_FD, P_COOKIE,
	P_CIPHER, P_FORMAT, P_SLOT, P_KEY_ID, P_PACKET_LIMIT, P_BLOCK_LIMIT,
	P_HEX, P_PACKET_FILE, P_COUNT, P_TIMEOUT,
	P_PORT, P_PROTO, P_NETWORK, P_NETWORK6, P_PROFILE, P_DAYS, P_SERVER, P_DIR,
	PARAM_COUNT
};

#define PARAM(id) (1ULL << (id))

enum param_type {
	TYPE_TEXT,
	TYPE_PATH,
	TYPE_NUMBER,
	TYPE_CHOICE,		/* its number is its place in @syntax, from 0 */
	TYPE_SWITCH,		/* 1 for the first word of @syntax, else 0 */
	TYPE_IP,
	TYPE_IPV4_OR_NONE,
	TYPE_IPV6_OR_NONE,
	TYPE_PREFIX,		/* may be repeated */
	TYPE_IPV4_NETWORK,	/* its number is the prefix length */
	TYPE_IPV6_NETWORK,
	TYPE_REMOTE_ENDPOINT,
	TYPE_LOCAL_ENDPOINT,
};

/* Values of choices that the ABI has no enum for */
enum { TRANSPORT_UDP, TRANSPORT_TCP };
enum { FORMAT_CLASSIC, FORMAT_EPOCH };

struct param {
	const char *keyword;	/* NULL for a positional */
	const char *syntax;
	enum param_type type;
	const char *help;
	uint64_t min, max;
};

/* What was not given is zero. */
struct value {
	const char *text;
	uint64_t number;
	struct ovpn_ip ip;
	union ovpn_endpoint endpoint;
};

struct args {
	uint64_t given;
	struct value of[PARAM_COUNT];
	struct ovpn_address addresses[MAX_ADDRESSES];
	size_t address_count;
};

struct command {
	const char *group;
	const char *verb;		/* NULL for a command of one word */
	enum param_id positionals[MAX_POSITIONALS + 1];
	int optional;			/* how many of the last positionals */
	uint64_t keywords;
	/* Returns what is wrong with the arguments as a whole, or NULL. */
	const char *(*check)(const struct args *args);
	int (*run)(struct ctl *ctl, const struct args *args);
	const char *summary;
	const char *details;
};

extern const struct param ctl_params[PARAM_COUNT];
/* Ends with an entry that has no group. */
extern const struct command ctl_commands[];

static inline bool args_has(const struct args *args, enum param_id id)
{
	return args->given & PARAM(id);
}

/* The command that the NULL-terminated @words start with, or NULL. */
const struct command *command_find(char *const *words);
bool command_group_exists(const char *group);
/* The parameter that @word introduces, or P_NONE. */
enum param_id command_keyword(const struct command *command, const char *word);
/* The words after the command's name. */
char *const *command_skip_name(const struct command *command,
			       char *const *words);

/* @args points into @words. Fails with ctl_usage(). */
int args_parse(struct ctl *ctl, const struct command *command,
	       char *const *words, struct args *args);
/* Splits a line of a batch in place, ending @words with NULL. */
int args_split(struct ctl *ctl, char *line, char **words, size_t size);

#endif /* OVPNCTL_ARGS_H */
