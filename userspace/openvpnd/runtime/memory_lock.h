/* SPDX-License-Identifier: MIT */
/* The option "mlock". */
#ifndef OPENVPND_RUNTIME_MEMORY_LOCK_H
#define OPENVPND_RUNTIME_MEMORY_LOCK_H

#include "config/config.h"

/*
 * Keeps the process's present and future memory out of swap, or logs why it cannot. Call it
 * after the last fork(), which drops the locks, and before any thread starts.
 */
bool memory_lock(const struct config *config);

#endif
