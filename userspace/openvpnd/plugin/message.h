/* SPDX-License-Identifier: MIT */
/* The messages between the daemon and a plugin's two processes. Private to plugin/. */
#ifndef OPENVPND_PLUGIN_MESSAGE_H
#define OPENVPND_PLUGIN_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The supervisor's socket to the daemon. */
#define PLUGIN_CONTROL_FD 3

enum plugin_op {
	/* To the supervisor */
	PLUGIN_OP_SET_UP,	/* @uid and @gid; "chroot" as text, and what to open it with */
	PLUGIN_OP_START,	/* a host with the number @id; the descriptor is its socket */
	PLUGIN_OP_KILL,
	/* To both. It has no reply, and cannot be undone. */
	PLUGIN_OP_DROP_ROOT,
	/* From the supervisor */
	PLUGIN_OP_EXITED,	/* the host @id, with the wait status @value */

	/* To the host, which answers each with PLUGIN_OP_DONE or PLUGIN_OP_FAILED */
	PLUGIN_OP_CALL,		/* the event @value for the client @id; a certificate as text */
	PLUGIN_OP_FORGET,	/* the client @id */
	PLUGIN_OP_CLOSE,
	/* From the host. The first one answers the opening, with the plugin's events. */
	PLUGIN_OP_DONE,		/* with the result @value, and the returned options as text */
	PLUGIN_OP_FAILED,	/* with the cause as text */
};

struct plugin_header {
	uint64_t id;
	uint32_t op;
	int32_t value;
	int32_t cert_depth;
	uint32_t argc;
	uint32_t uid, gid;
};

/* The strings travel in a memfd, so that no message is too long for the socket. */
struct plugin_message {
	struct plugin_header header;
	const char *text;
	const char **argv, **envp;	/* each ends with NULL */

	char *received;			/* holds the strings of a received message */
	size_t received_len;
};

/* Any of @message's strings and lists may be NULL. Returns false, with errno, if it fails. */
bool plugin_message_send(int socket, const struct plugin_message *message);
/* Sets every member; an absent string or list is empty. Returns false if it fails. */
bool plugin_message_receive(int socket, struct plugin_message *message);
/* Wipes and frees the strings of a received message. */
void plugin_message_free(struct plugin_message *message);

#endif
