// SPDX-License-Identifier: MIT
/* Warns of certificates and CRLs that have expired or soon will. */
#include "credentials/expiry.h"

#include "credentials/crl.h"

#define WARNING_SECONDS (30L * 24 * 60 * 60)

static const struct {
	const char *name, *what;
} kinds[EXPIRY_KINDS] = {
	[EXPIRY_CERT] = { "certificate", "our certificate" },
	[EXPIRY_CA] = { "ca", "the certificate of a CA" },
	[EXPIRY_CRL] = { "crl", "the CRL" },
};

const char *expiry_name(enum expiry_kind kind)
{
	return kinds[kind].name;
}

time_t expiry_time(const struct credentials *credentials, enum expiry_kind kind)
{
	if (!credentials->tls)
		return 0;
	if (kind == EXPIRY_CRL)
		return crl_expiry(credentials->crl);
	return kind == EXPIRY_CA ? credentials->tls->ca_expires : credentials->tls->cert_expires;
}

bool expiry_is_near(time_t when)
{
	return when && when - time(NULL) < WARNING_SECONDS;
}

static void warn_with_date(config_report_fn report, enum expiry_kind kind,
			   const char *verb, time_t when, const char *consequence)
{
	char date[32] = "", text[256];
	struct tm parts;

	if (gmtime_r(&when, &parts))
		strftime(date, sizeof(date), "%F %T UTC", &parts);
	snprintf(text, sizeof(text), "%s %s %s; %s", kinds[kind].what, verb, date, consequence);
	report(false, text);
}

void expiry_warn(const struct credentials *credentials, enum expiry_kind kind,
		 config_report_fn report)
{
	time_t when = expiry_time(credentials, kind);

	if (!expiry_is_near(when))
		return;
	if (when <= time(NULL))
		warn_with_date(report, kind, "expired on", when,
			       "new connections that rely on it fail until it is renewed");
	else
		warn_with_date(report, kind, "expires on", when, "renew it before then");
}

void expiry_warn_all(const struct credentials *credentials, config_report_fn report)
{
	if (credentials->tls && credentials->tls->cert_begins > time(NULL) + PROTO_CLOCK_SKEW)
		warn_with_date(report, EXPIRY_CERT, "is not valid before",
			       credentials->tls->cert_begins, "check this host's clock");
	for (unsigned int kind = 0; kind < EXPIRY_KINDS; kind++)
		expiry_warn(credentials, kind, report);
}
