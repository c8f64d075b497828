/* SPDX-License-Identifier: MIT */
/* Takes the server's PUSH_UPDATE. */
#ifndef OPENVPND_CLIENT_UPDATE_H
#define OPENVPND_CLIENT_UPDATE_H

struct attempt;

/* @text is one part of the update. One that cannot be applied ends the connection. */
void attempt_take_update(struct attempt *attempt, const char *text);

#endif
