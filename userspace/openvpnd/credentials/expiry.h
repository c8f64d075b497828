/* SPDX-License-Identifier: MIT */
/* The expiry dates of our certificate, its CA and the CRLs. */
#ifndef OPENVPND_CREDENTIALS_EXPIRY_H
#define OPENVPND_CREDENTIALS_EXPIRY_H

#include "credentials/credentials.h"

enum expiry_kind { EXPIRY_CERT, EXPIRY_CA, EXPIRY_CRL, EXPIRY_KINDS };

const char *expiry_name(enum expiry_kind kind);
/* 0 if there is no such thing, or it never expires. It does not block. */
time_t expiry_time(const struct credentials *credentials, enum expiry_kind kind);
/* Whether @when is past, or less than 30 days away. */
bool expiry_is_near(time_t when);

/* Reports a warning with the date if expiry_is_near(). */
void expiry_warn(const struct credentials *credentials, enum expiry_kind kind,
		 config_report_fn report);
void expiry_warn_all(const struct credentials *credentials, config_report_fn report);

#endif
