/* SPDX-License-Identifier: MIT */
/* Handles the peer's control messages: PUSH_REPLY, AUTH_FAILED, RESTART and the others. */
#ifndef OPENVPND_CLIENT_MESSAGES_H
#define OPENVPND_CLIENT_MESSAGES_H

/* The ->message() event of a connection. @owner is the attempt. */
void attempt_message(void *owner, const char *text);

#endif
