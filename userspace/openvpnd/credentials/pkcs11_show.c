// SPDX-License-Identifier: MIT
/* Implements --show-pkcs11-ids, in OpenVPN's format, which front ends parse. */
#include <openssl/x509.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "credentials/pkcs11.h"

#define NAME_FLAGS (XN_FLAG_SEP_CPLUS_SPC | XN_FLAG_FN_SN | ASN1_STRFLGS_UTF8_CONVERT | \
		    ASN1_STRFLGS_ESC_CTRL)

static void print_entry(const struct pkcs11_entry *entry)
{
	BIGNUM *serial = ASN1_INTEGER_to_BN(X509_get0_serialNumber(entry->cert), NULL);
	char *hex = serial ? BN_bn2hex(serial) : NULL;

	printf("\nCertificate\n       DN:             ");
	X509_NAME_print_ex_fp(stdout, X509_get_subject_name(entry->cert), 0, NAME_FLAGS);
	printf("\n       Serial:         %s\n       Serialized id:  %s\n", hex ?: "", entry->id);
	OPENSSL_free(hex);
	BN_free(serial);
}

static bool ask_for_pin(struct pkcs11_call *call)
{
	char prompt[128], *pin;

	snprintf(prompt, sizeof(prompt), "Please enter '%s' token PIN or 'cancel': ", call->label);
	pin = getpass(prompt);
	if (pin && strcmp(pin, "cancel") != 0)
		snprintf(call->pin, sizeof(call->pin), "%s", pin);
	if (pin)
		explicit_bzero(pin, strlen(pin));
	return *call->pin;
}

bool pkcs11_show_ids(const struct config *config, config_report_fn report)
{
	struct pkcs11_call call = { .operation = PKCS11_LIST };
	struct pkcs11 *pkcs11 = pkcs11_new(&config->pkcs11);
	const struct pkcs11_entry *entry;
	bool done;

	if (!pkcs11) {
		report(true, "out of memory");
		return false;
	}
	do {
		pkcs11_run(pkcs11, &call);
	} while (call.result == PKCS11_NEEDS_PIN && ask_for_pin(&call));

	done = call.result == PKCS11_DONE;
	if (done)
		puts("\nThe following objects are available for use.\n"
		     "Each object shown below may be used as parameter to\n"
		     "--pkcs11-id option please remember to use single quote mark.");
	else if (call.result == PKCS11_FAILED)
		report(true, call.cause.text);
	else
		report(true, call.result == PKCS11_WRONG_PIN ? "the PIN is wrong" :
							       "no PIN was given");
	DL_FOREACH(call.entries, entry)
		print_entry(entry);
	pkcs11_call_clear(&call);
	pkcs11_free(pkcs11);
	return done;
}
