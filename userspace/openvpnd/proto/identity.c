// SPDX-License-Identifier: MIT
/* Reads names, serial numbers and dates from certificates. */
#include "proto/identity.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/bytes.h"

#define DEFAULT_FIELD	"CN"
#define EXTENSION	"ext:"
#define FIELD_SIZE	64

char *proto_cert_subject(const X509 *cert)
{
	const unsigned long flags = XN_FLAG_SEP_CPLUS_SPC | XN_FLAG_FN_SN |
				    ASN1_STRFLGS_UTF8_CONVERT |
				    ASN1_STRFLGS_ESC_CTRL;
	BIO *bio = BIO_new(BIO_s_mem());
	char *text = NULL, *printed;

	if (bio &&
	    X509_NAME_print_ex(bio, X509_get_subject_name(cert), 0, flags) >= 0 &&
	    BIO_write(bio, "", 1) == 1 && BIO_get_mem_data(bio, &printed))
		text = OPENSSL_strdup(printed);
	BIO_free(bio);
	return text;
}

char *proto_hex_text(const uint8_t *bytes, size_t len)
{
	char *text = OPENSSL_buf2hexstr(bytes, (long)len);

	for (char *c = text; c && *c; c++)
		*c = tolower(*c);
	return text;
}

char *proto_cert_serial(const X509 *cert, bool hex)
{
	const ASN1_INTEGER *serial = X509_get0_serialNumber(cert);
	BIGNUM *number;
	char *text;

	if (hex)
		return proto_hex_text(ASN1_STRING_get0_data(serial),
				      ASN1_STRING_length(serial));
	number = ASN1_INTEGER_to_BN(serial, NULL);
	text = number ? BN_bn2dec(number) : NULL;
	BN_free(number);
	return text;
}

time_t proto_unix_time(const ASN1_TIME *date)
{
	struct tm parts;

	return date && ASN1_TIME_to_tm(date, &parts) ? timegm(&parts) : 0;
}

int proto_cert_refuse(struct errmsg *cause, const X509 *leaf,
		      const X509 *culprit, const char *why)
{
	char *subject = proto_cert_subject(leaf), *issuer = NULL;

	if (culprit && X509_cmp(culprit, leaf))
		issuer = proto_cert_subject(culprit);
	if (issuer)
		errmsg_set(cause, "certificate '%.127s' refused for its issuer '%.127s': %s",
			   subject ?: "", issuer, why);
	else
		errmsg_set(cause, "certificate '%.127s' refused: %s", subject ?: "", why);
	OPENSSL_free(issuer);
	OPENSSL_free(subject);
	return -1;
}

/* Moves *@fields past its first word. False if there is none. */
static bool next_field(const char **fields, char field[FIELD_SIZE])
{
	size_t len;

	*fields += strspn(*fields, " ");
	len = strcspn(*fields, " ");
	snprintf(field, FIELD_SIZE, "%.*s", (int)len, *fields);
	*fields += len;
	return len;
}

static bool is_extension(const char *field)
{
	return !strncmp(field, EXTENSION, strlen(EXTENSION));
}

static int field_nid(const char *field)
{
	char upper[FIELD_SIZE] = "";
	int nid;

	if (is_extension(field)) {
		nid = OBJ_txt2nid(field + strlen(EXTENSION));
		if (nid != NID_subject_alt_name && nid != NID_issuer_alt_name)
			nid = NID_undef;
	} else {
		for (size_t i = 0; field[i]; i++)
			upper[i] = toupper((unsigned char)field[i]);
		nid = OBJ_txt2nid(field) ?: OBJ_txt2nid(upper);
	}
	ERR_clear_error();
	return nid;
}

int proto_check_name_fields(const char *fields, struct errmsg *cause)
{
	char field[FIELD_SIZE];

	while (fields && next_field(&fields, field))
		if (field_nid(field) == NID_undef)
			return errmsg_set(cause, "x509-username-field: '%s' is not a field of a subject, serialNumber, ext:subjectAltName or ext:issuerAltName",
					  field);
	return 0;
}

static bool write_text(struct writer *w, const ASN1_STRING *string)
{
	unsigned char *utf8 = NULL;
	int len = string ? ASN1_STRING_to_UTF8(&utf8, string) : 0;

	if (len > 0)
		write_bytes(w, utf8, len);
	OPENSSL_free(utf8);
	return len > 0;
}

/* If the subject has the field several times, OpenVPN takes the last. */
static bool write_subject_field(struct writer *w, const X509 *cert, int nid)
{
	const X509_NAME *subject = X509_get_subject_name(cert);
	const ASN1_STRING *value = NULL;
	int index = -1;

	while ((index = X509_NAME_get_index_by_NID(subject, nid, index)) >= 0)
		value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
	return write_text(w, value);
}

/* If the extension has several addresses, OpenVPN takes the last. */
static bool write_email(struct writer *w, const X509 *cert, int nid)
{
	GENERAL_NAMES *names = X509_get_ext_d2i(cert, nid, NULL, NULL);
	const ASN1_STRING *email = NULL;
	bool written;

	for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
		const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

		if (name->type == GEN_EMAIL)
			email = name->d.rfc822Name;
	}
	written = write_text(w, email);
	GENERAL_NAMES_free(names);
	return written;
}

static bool write_serial(struct writer *w, const X509 *cert)
{
	BIGNUM *number = ASN1_INTEGER_to_BN(X509_get0_serialNumber(cert), NULL);
	char *hex = number ? BN_bn2hex(number) : NULL;
	bool written = hex;

	if (hex) {
		write_bytes(w, "0x", 2);
		write_bytes(w, hex, strlen(hex));
	}
	OPENSSL_free(hex);
	BN_free(number);
	return written;
}

static bool write_field(struct writer *w, const X509 *cert, const char *field)
{
	int nid = field_nid(field);

	if (is_extension(field))
		return write_email(w, cert, nid);
	if (nid == NID_serialNumber)
		return write_serial(w, cert);
	return write_subject_field(w, cert, nid);
}

/* A name is never truncated or altered, or it might match another client's name. */
static bool copy_name(const X509 *cert, const char *fields, char *text, size_t size)
{
	struct writer w = { .data = (uint8_t *)text, .size = size - 1 };
	char field[FIELD_SIZE];

	while (next_field(&fields, field)) {
		if (w.len)
			write_bytes(&w, "_", 1);
		if (!write_field(&w, cert, field))
			return false;
	}
	text[w.len] = '\0';
	return w.len && !w.overrun && !has_control_char(text, w.len);
}

int proto_identify(const X509 *cert, const char *fields,
		   struct proto_identity *identity, struct errmsg *cause)
{
	char *subject, why[160];

	if (!copy_name(cert, fields ?: DEFAULT_FIELD, identity->common_name,
		       sizeof(identity->common_name))) {
		snprintf(why, sizeof(why), "its %.64s is missing, too long or has control characters",
			 fields ?: "common name");
		return proto_cert_refuse(cause, cert, NULL, why);
	}
	if (!X509_digest(cert, EVP_sha256(), identity->fingerprint, NULL))
		return errmsg_set_openssl(cause, "cannot hash the certificate");

	subject = proto_cert_subject(cert);
	if (!subject)
		return errmsg_set(cause, "out of memory");
	snprintf(identity->subject, sizeof(identity->subject), "%s", subject);
	OPENSSL_free(subject);
	return 0;
}
