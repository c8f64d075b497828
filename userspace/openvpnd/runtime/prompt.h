/* SPDX-License-Identifier: MIT */
/* Asks for one line on the terminal, or through systemd where there is none. */
#ifndef OPENVPND_RUNTIME_PROMPT_H
#define OPENVPND_RUNTIME_PROMPT_H

#include <stdbool.h>
#include <uv.h>

#define PROMPT_MAX_LINE 4096

/* @line is NULL if none came. It is wiped when this returns. */
typedef void (*prompt_fn)(void *arg, const char *line);

struct prompt;

/*
 * The prompt is gone once @fn runs, which is never before this returns. NULL
 * means that there is nobody to ask.
 */
struct prompt *prompt_start(uv_loop_t *loop, const char *text, bool echo,
			    prompt_fn fn, void *arg);
/* Accepts NULL. */
void prompt_cancel(struct prompt *prompt);

#endif
