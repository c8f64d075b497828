// SPDX-License-Identifier: MIT
/* Reads and checks pass phrases and certificate requests. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "common/textfile.h"

#include "core/newfile.h"
#include "core/text.h"
#include "pki/input.h"

#define MAX_FILE_SIZE	65536
/* The curves that TLS 1.3 signs with, by OpenSSL's names. */
#define TLS_CURVES	"prime256v1 secp384r1 secp521r1"

static const char *name_of(const char *file)
{
	return is_stdio(file) ? "standard input" : file;
}

/* Returns the length. */
static int read_bytes(struct ctl *ctl, const char *file, char bytes[MAX_FILE_SIZE])
{
	int fd, len;

	if (is_stdio(file))
		return ctl_claim_stdin(ctl) ?:
		       ctl_read_all(ctl, STDIN_FILENO, name_of(file), bytes, MAX_FILE_SIZE);
	fd = open(file, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ctl_fail_errno(ctl, file);
	len = ctl_read_all(ctl, fd, file, bytes, MAX_FILE_SIZE);
	close(fd);
	return len;
}

static int read_first_line(struct ctl *ctl, const char *file, char *line, size_t size)
{
	char bytes[MAX_FILE_SIZE], *text = NULL;
	int len = read_bytes(ctl, file, bytes), err = 0;
	const char *problem = NULL;

	if (len >= 0)
		text = textfile_normalize_indented(bytes, len, &problem);
	explicit_bzero(bytes, sizeof(bytes));
	if (!text)
		return len < 0 ? len : ctl_fail(ctl, -EINVAL, "%s: %s", name_of(file), problem);

	len = (int)strcspn(text, "\n");
	if (!len || (size_t)len >= size)
		err = ctl_fail(ctl, -EINVAL, "the first line of %s must be a pass phrase of 1 to %zu bytes",
			       name_of(file), size - 1);
	else
		snprintf(line, size, "%.*s", len, text);
	textfile_free(text);
	return err;
}

int input_new_passphrase(struct ctl *ctl, const char *file,
			 char passphrase[INPUT_PASSPHRASE_SIZE])
{
	int err = 0;

	if (!is_stdio(file) || !isatty(STDIN_FILENO))
		err = read_first_line(ctl, file, passphrase, INPUT_PASSPHRASE_SIZE);
	else if (EVP_read_pw_string_min(passphrase, 1, INPUT_PASSPHRASE_SIZE - 1,
					"Pass phrase for the profile: ", 1))
		err = ctl_fail(ctl, -EINVAL, "type the same pass phrase twice, of 1 to %d bytes",
			       INPUT_PASSPHRASE_SIZE - 1);
	/* OpenVPN drops control characters from what its user types. */
	if (!err && !text_is_printable(passphrase))
		err = ctl_fail(ctl, -EINVAL, "the pass phrase must be printable UTF-8, with no tab");
	return err;
}

static bool has_terminal(void)
{
	int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);

	return fd >= 0 && !close(fd);
}

int input_ca_passphrase(struct ctl *ctl, const char *file, char *passphrase, size_t size)
{
	if (file && !(is_stdio(file) && isatty(STDIN_FILENO)))
		return read_first_line(ctl, file, passphrase, size);
	/* Without a terminal OpenSSL reads standard input, and would take a line of the batch. */
	if ((ctl->stdin_is_batch && !has_terminal()) ||
	    EVP_read_pw_string(passphrase, (int)size - 1, "Pass phrase of the CA's key: ", 0))
		return ctl_fail(ctl, -ENOKEY, "the CA's key is encrypted; type its pass phrase, or give ca-passphrase FILE");
	return 0;
}

static X509_REQ *parse_request(const char *bytes, int len)
{
	X509_REQ *request = d2i_X509_REQ(NULL, &(const uint8_t *){ (const uint8_t *)bytes }, len);
	const char *problem;
	char *text = request ? NULL : textfile_normalize(bytes, len, &problem);
	BIO *pem = text ? BIO_new_mem_buf(text, -1) : NULL;

	if (pem)
		request = PEM_read_bio_X509_REQ(pem, NULL, NULL, NULL);
	BIO_free(pem);
	textfile_free(text);
	return request;
}

static bool suits_tls(const EVP_PKEY *key)
{
	char curve[64];

	if (EVP_PKEY_is_a(key, "RSA"))
		return EVP_PKEY_get_bits(key) >= PKI_MIN_RSA_BITS;
	if (EVP_PKEY_is_a(key, "EC"))
		return EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL) &&
		       text_index(TLS_CURVES, ' ', curve) >= 0;
	return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448");
}

int input_request(struct ctl *ctl, const char *file, EVP_PKEY **key)
{
	char bytes[MAX_FILE_SIZE];
	int len = read_bytes(ctl, file, bytes), err = 0;
	X509_REQ *request;

	if (len < 0)
		return len;
	request = parse_request(bytes, len);
	*key = request ? X509_REQ_get_pubkey(request) : NULL;
	if (!*key)
		err = ctl_fail(ctl, -EINVAL, "%s is not a certificate request", name_of(file));
	else if (X509_REQ_verify(request, *key) != 1)
		err = ctl_fail(ctl, -EBADMSG, "%s is not signed by its own key", name_of(file));
	else if (!suits_tls(*key))
		err = ctl_fail(ctl, -EINVAL, "the key in %s must be RSA of %d bits or more, P-256, P-384, P-521, Ed25519 or Ed448",
			       name_of(file), PKI_MIN_RSA_BITS);
	X509_REQ_free(request);
	return err;
}
