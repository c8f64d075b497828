// SPDX-License-Identifier: MIT
#include "common/errmsg.h"

#include <openssl/err.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/bytes.h"

int errmsg_set(struct errmsg *cause, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cause->text, sizeof(cause->text), format, args);
	va_end(args);

	/* A cause may quote the peer, which must not forge lines in a log. */
	for (char *c = cause->text; *c; c++)
		if (is_control_char(*c))
			*c = '?';
	return -1;
}

int errmsg_set_openssl(struct errmsg *cause, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	errmsg_set(cause, "%s: %s", what, reason ? reason : "unknown error");
	ERR_clear_error();
	return -1;
}
