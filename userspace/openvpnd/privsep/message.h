/* SPDX-License-Identifier: MIT */
/* The messages between the daemon and the privileged helper. */
#ifndef OPENVPND_PRIVSEP_MESSAGE_H
#define OPENVPND_PRIVSEP_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum privsep_op {
	PRIVSEP_OPEN,		/* the reply has the descriptor */
	PRIVSEP_REPLACE,	/* the request has the content in a memfd */
	PRIVSEP_SET_DNS,	/* the request has struct dns_settings in a memfd */
	PRIVSEP_REMOVE,
};

/* A request, or its reply with @result set. @file is an index into the allowlist. */
struct privsep_message {
	uint32_t op, file;
	int32_t result;
};

/* @fd travels with the message, or is -1. Both return false if the other process has gone. */
bool privsep_send(int socket, const struct privsep_message *message, int fd);
bool privsep_receive(int socket, struct privsep_message *message, int *fd);
/* The same, for a message of another type. */
bool privsep_send_raw(int socket, const void *message, size_t size, int fd);
bool privsep_receive_raw(int socket, void *message, size_t size, int *fd);

#endif
