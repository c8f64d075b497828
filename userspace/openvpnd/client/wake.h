/* SPDX-License-Identifier: MIT */
/*
 * Detects that the host has woken from sleep. Our timers and the module's stand still
 * during suspend, but the server's do not. Only CLOCK_BOOTTIME counts that time.
 */
#ifndef OPENVPND_CLIENT_WAKE_H
#define OPENVPND_CLIENT_WAKE_H

#include <stdint.h>

struct client;

struct wake {
	struct timer *timer;
	int64_t boottime, monotonic;	/* both clocks at the last check, in milliseconds */
};

/* Reads the clocks and schedules wake_check(). */
void wake_start(struct client *client);
/* The timer's callback. @arg is the client. */
void wake_check(void *arg);

#endif
