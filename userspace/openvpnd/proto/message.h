/* SPDX-License-Identifier: MIT */
/* What the messages of the control channel mean. */
#ifndef OPENVPND_PROTO_MESSAGE_H
#define OPENVPND_PROTO_MESSAGE_H

#include <stdbool.h>

#define PROTO_MAX_BACKOFF 3600

/* The comment on a kind says what @text of struct proto_message holds. */
enum proto_message_kind {
	PROTO_MESSAGE_UNKNOWN,
	PROTO_MESSAGE_PUSH_REQUEST,
	PROTO_MESSAGE_PUSH_REPLY,	/* the options; see proto_pull_add() */
	PROTO_MESSAGE_PUSH_UPDATE,	/* the same; see push_update.h */
	PROTO_MESSAGE_AUTH_FAILED,	/* the reason */
	PROTO_MESSAGE_AUTH_TEMPORARY,	/* AUTH_FAILED,TEMP: the reason */
	PROTO_MESSAGE_AUTH_PENDING,	/* keywords; the session applies the timeout */
	PROTO_MESSAGE_INFO_PRE,		/* text for the user */
	PROTO_MESSAGE_INFO,		/* text for the user */
	PROTO_MESSAGE_CR_RESPONSE,	/* base64 */
	PROTO_MESSAGE_RESTART,		/* the reason */
	PROTO_MESSAGE_HALT,		/* the reason */
	PROTO_MESSAGE_EXIT,
};

/* Where a client is to try next. */
enum proto_advance {
	PROTO_ADVANCE_NO,
	PROTO_ADVANCE_ADDRESS,
	PROTO_ADVANCE_REMOTE,
};

struct proto_message {
	enum proto_message_kind kind;
	const char *text;		/* points into the message; may be "" */
	enum proto_advance advance;	/* AUTH_TEMPORARY and RESTART */
	unsigned int backoff;		/* AUTH_TEMPORARY: seconds, or 0 */
	unsigned int timeout;		/* AUTH_PENDING: seconds, or 0 */
};

struct proto_message proto_message_parse(const char *text);

#endif
