/* SPDX-License-Identifier: MIT */
/* Asks the user for one line: on the terminal or, without one, through systemd. */
#ifndef OPENVPND_RUNTIME_PROMPT_H
#define OPENVPND_RUNTIME_PROMPT_H

#include <stdbool.h>
#include <uv.h>

#define PROMPT_MAX_LINE 4096

/* @line is NULL if none came. It is wiped when this returns. */
typedef void (*prompt_fn)(void *arg, const char *line);

struct prompt;

/*
 * @fn never runs before this returns, and the prompt is freed after it. Returns NULL
 * if there is neither a terminal nor systemd, or if out of memory.
 */
struct prompt *prompt_start(uv_loop_t *loop, const char *text, bool echo,
			    prompt_fn fn, void *arg);
/* Accepts NULL. */
void prompt_cancel(struct prompt *prompt);

#endif
