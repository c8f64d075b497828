// SPDX-License-Identifier: MIT
/*
 * Checks certificates against crl-verify and the CRLs in capath, and watches those
 * files. Only crl_open() reads them on its caller's thread; later reads run in the
 * thread pool.
 */
#include "credentials/crl.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/macros.h"
#include "credentials/crl_lists.h"
#include "credentials/expiry.h"
#include "credentials/revoked_dir.h"
#include "privsep/privsep.h"
#include "proto/tls_verify.h"
#include "util/job.h"
#include "util/log.h"

#define POLL_MS 1000

struct crl {
	unsigned int references;
	char *path;		/* of crl-verify; NULL if it is inline or absent */
	char *given_path;	/* @path as configured, without the chroot prefix */
	bool is_dir;
	char *capath;
	_Atomic time_t expiry;
	uv_loop_t *retired_on;	/* from crl_retire(), or NULL */

	pthread_mutex_t lock;	/* protects the members below */
	struct crl_lists from_option, from_capath;
	struct proto_crls all;	/* the lists of both; empty if there was no memory */
	unsigned int changes;	/* the sum of theirs when @all was made */
};

/*
 * The privileged helper never opens a directory: its descriptor would lead out of the
 * chroot.
 */
static int open_path(const struct crl *crl)
{
	int fd;

	if (!crl->is_dir)
		return privsep_open(crl->path);
	fd = open(crl->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int explain_unusable(const struct crl *crl, const char *detail, struct errmsg *cause)
{
	return errmsg_set(cause, "crl-verify: cannot use '%s': %s",
			  crl->path ?: "<crl-verify>", detail);
}

/* Makes crl->all and crl->expiry follow the lists in force. */
static void merge_lists(struct crl *crl, const struct proto_tls *tls)
{
	unsigned int changes = crl->from_option.changes + crl->from_capath.changes;
	STACK_OF(X509_CRL) *more = crl->from_capath.in_force;

	if (crl->all.lists && crl->changes == changes)
		return;
	crl->changes = changes;
	crl->expiry = proto_earlier(crl_lists_expiry(&crl->from_option, tls),
				    crl_lists_expiry(&crl->from_capath, tls));
	proto_crls_clear(&crl->all);
	crl->all.lists = sk_X509_CRL_dup(crl->from_option.in_force);
	for (int i = 0; crl->all.lists && i < sk_X509_CRL_num(more); i++)
		if (sk_X509_CRL_push(crl->all.lists, sk_X509_CRL_value(more, i)) <= 0)
			proto_crls_clear(&crl->all);
}

/* The caller holds the lock, or the only reference. */
static struct crl_stamp refresh(struct crl *crl, const struct proto_tls *tls,
				struct errmsg *warning)
{
	int fd = crl->path ? open_path(crl) : -1;
	struct crl_stamp stamp = crl_stamp_of(fd);

	if (crl->path && !crl->is_dir)
		crl_lists_read_file(&crl->from_option, fd, tls);
	if (fd >= 0)
		close(fd);
	if (crl->capath)
		crl_lists_read_capath(&crl->from_capath, crl->capath, tls);
	crl_stamp_add(&stamp, crl->from_capath.stamp);
	merge_lists(crl, tls);

	*warning->text = '\0';
	if (*crl->from_option.problem.text)
		errmsg_set(warning, "crl-verify: cannot use '%s': %s; the last good CRL stays in force",
			   crl->path, crl->from_option.problem.text);
	else if (*crl->from_capath.problem.text)
		errmsg_set(warning, "capath: cannot use the CRLs in '%s': %s%s", crl->capath,
			   crl->from_capath.problem.text,
			   crl->from_capath.in_force ? "; those read before stay in force" : "");
	else if (crl->is_dir && fd < 0)
		explain_unusable(crl, strerror(-fd), warning);
	return stamp;
}

/* Rereads what has changed, and leaves @warning empty if all of it can be used. Blocks. */
static struct crl_stamp crl_refresh(struct crl *crl, const struct proto_tls *tls,
				    struct errmsg *warning)
{
	struct crl_stamp stamp;

	pthread_mutex_lock(&crl->lock);
	stamp = refresh(crl, tls, warning);
	pthread_mutex_unlock(&crl->lock);
	return stamp;
}

/*
 * Checks that the directory of "crl-verify DIR dir" opens. A file is checked when it is
 * read.
 */
static int try_directory(const struct crl *crl, struct errmsg *cause)
{
	int fd;

	if (!crl->is_dir)
		return 0;
	fd = open_path(crl);
	if (fd < 0)
		return errmsg_set(cause, "%s", strerror(-fd));
	close(fd);
	return 0;
}

/*
 * OpenVPN looks for the path inside its chroot, which we have not entered at start-up.
 * Later the privileged helper still opens a file from outside, but not a directory.
 */
static int find_path(struct crl *crl, const struct config *config,
		     struct errmsg *cause)
{
	char *outside;
	int fd;

	if (!config->chroot)
		return try_directory(crl, cause);
	if (asprintf(&outside, "%s/%s", config->chroot, crl->path) < 0)
		return errmsg_set(cause, "out of memory");

	fd = crl->is_dir ? open(outside, O_PATH | O_DIRECTORY | O_CLOEXEC) :
			   privsep_open(outside);
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && !crl->is_dir) {
		free(crl->path);
		crl->path = outside;
		return 0;
	}
	free(outside);
	if (fd < 0 && crl->is_dir && !access(config->chroot, F_OK))
		return errmsg_set(cause, "there is no such directory inside the chroot");
	return fd < 0 ? try_directory(crl, cause) : 0;
}

static int read_first(struct crl *crl, const struct config *config,
		      const struct proto_tls *tls, struct errmsg *cause)
{
	const struct material *given = &config->crl;

	crl->path = given->path ? strdup(given->path) : NULL;
	crl->given_path = given->path ? strdup(given->path) : NULL;
	crl->capath = config->capath ? strdup(config->capath) : NULL;
	if ((given->path && (!crl->path || !crl->given_path)) ||
	    (config->capath && !crl->capath))
		return errmsg_set(cause, "out of memory");
	if (crl->path && find_path(crl, config, cause))
		return -1;
	if (!crl->path && given->text)
		crl_lists_parse(&crl->from_option, given->text, tls);
	refresh(crl, tls, cause);
	*cause = crl->from_option.problem;
	return *cause->text ? -1 : 0;
}

struct crl *crl_open(const struct config *config, const struct proto_tls *tls,
		     struct errmsg *cause)
{
	struct crl *crl = calloc(1, sizeof(*crl));
	struct errmsg detail;

	if (!crl) {
		errmsg_set(cause, "out of memory");
		return NULL;
	}
	crl->references = 1;
	crl->is_dir = config->crl_is_dir && config->crl.path;
	pthread_mutex_init(&crl->lock, NULL);

	if (read_first(crl, config, tls, &detail)) {
		explain_unusable(crl, detail.text, cause);
		crl_put(crl);
		return NULL;
	}
	/* Fail, or a reload would drop the revocations of the damaged CRL. */
	if (crl->from_capath.in_force && *crl->from_capath.problem.text) {
		errmsg_set(cause, "capath: cannot use the CRL %s", crl->from_capath.problem.text);
		crl_put(crl);
		return NULL;
	}
	if (crl->path && !crl->is_dir) {
		privsep_allow_input(crl->path);
		revoked_dir_open(crl->given_path, crl->path, config->chroot);
	}
	return crl;
}

static struct crl *crl_hold(struct crl *crl)
{
	if (crl)
		crl->references++;
	return crl;
}

static void free_contents(void *arg)
{
	struct crl *crl = arg;

	proto_crls_clear(&crl->all);
	crl_lists_free(&crl->from_option);
	crl_lists_free(&crl->from_capath);
	pthread_mutex_destroy(&crl->lock);
	free(crl->capath);
	free(crl->given_path);
	free(crl->path);
}

void crl_put(struct crl *crl)
{
	if (!crl || --crl->references)
		return;
	if (crl->retired_on && job_start(crl->retired_on, free_contents, free, crl))
		return;
	free_contents(crl);
	free(crl);
}

void crl_retire(struct crl *crl, uv_loop_t *loop)
{
	if (crl)
		crl->retired_on = loop;
}

time_t crl_expiry(const struct crl *crl)
{
	return crl ? crl->expiry : 0;
}

/* Returns 1 if a file is named after the serial number of @cert, 0 or -errno. */
static int is_in_directory(int directory, const X509 *cert)
{
	char *serial = proto_cert_serial(cert, false);
	struct stat status;
	int found = -ENOMEM;

	if (serial && !fstatat(directory, serial, &status, AT_SYMLINK_NOFOLLOW))
		found = 1;
	else if (serial)
		found = errno == ENOENT ? 0 : -errno;
	OPENSSL_free(serial);
	return found;
}

/* Returns as proto_tls_verify() does. */
static int search_directory(const struct crl *crl, STACK_OF(X509) *chain, bool connected,
			    struct errmsg *cause)
{
	int fd = open_path(crl), found = MIN(fd, 0);
	const X509 *cert = NULL;

	for (int i = 0; !found && i < sk_X509_num(chain); i++) {
		cert = sk_X509_value(chain, i);
		found = is_in_directory(fd, cert);
	}
	if (fd >= 0)
		close(fd);

	if (found < 0) {
		explain_unusable(crl, strerror(-found), cause);
		return connected ? 1 : -1;
	}
	return found ? proto_cert_refuse(cause, sk_X509_value(chain, 0), cert, PROTO_REVOKED) : 0;
}

static int check_lists(struct crl *crl, const struct proto_tls *tls,
		       STACK_OF(X509) *chain, bool connected, struct errmsg *cause)
{
	int result = crl->all.lists ? proto_tls_verify(tls, chain, &crl->all, connected, cause) :
				      errmsg_set(cause, "out of memory");

	/* Only crl-verify promises a list for each CA. */
	return crl->from_option.in_force ? result : MIN(result, 0);
}

static int verify_chain(struct crl *crl, const struct proto_tls *tls, STACK_OF(X509) *chain,
			bool connected, struct errmsg *cause)
{
	const X509 *leaf = sk_X509_value(chain, 0);
	struct errmsg warning;
	bool capath_unread;
	int result;

	if (!crl || !leaf)
		return proto_tls_verify(tls, chain, NULL, connected, cause);

	pthread_mutex_lock(&crl->lock);
	refresh(crl, tls, &warning);
	result = check_lists(crl, tls, chain, connected, cause);
	capath_unread = crl->capath && !crl->from_capath.in_force;
	pthread_mutex_unlock(&crl->lock);

	if (result >= 0 && crl->is_dir)
		result = search_directory(crl, chain, connected, cause);
	if (result >= 0 && crl->path && !crl->is_dir) {
		int found = revoked_dir_has(crl->given_path, leaf);

		if (found > 0)
			result = proto_cert_refuse(cause, leaf, NULL, PROTO_REVOKED);
		else if (found < 0 && !*warning.text)
			errmsg_set(&warning, "crl-verify: cannot search revoked/ beside '%s': %s; only the CRL is in force",
				   crl->path, strerror(-found));
	}
	if (result < 0 || !*warning.text)
		return result;
	*cause = warning;
	/* A capath that we have never been able to list may hold any revocation. */
	return capath_unread && !connected ? -1 : 1;
}

/* Blocks. @crl may be NULL; @connected is as for proto_tls_verify(). */
static enum crl_verdict crl_verify(struct crl *crl, const struct proto_tls *tls,
				   STACK_OF(X509) *chain, bool connected,
				   struct errmsg *cause)
{
	int result = verify_chain(crl, tls, chain, connected, cause);

	if (result < 0)
		return CRL_REFUSED;
	return result ? CRL_WARNING : CRL_PASSED;
}

struct crl_check {
	struct crl *crl;
	struct proto_tls *tls;
	STACK_OF(X509) *chain;
	bool connected;
	enum crl_verdict verdict;
	struct errmsg cause;
	crl_check_fn fn;	/* NULL after crl_check_cancel() */
	void *arg;
};

static void check_free(struct crl_check *check)
{
	sk_X509_pop_free(check->chain, X509_free);
	proto_tls_put(check->tls);
	crl_put(check->crl);
	free(check);
}

static void check_work(void *arg)
{
	struct crl_check *check = arg;

	check->verdict = crl_verify(check->crl, check->tls, check->chain, check->connected,
				    &check->cause);
}

static void check_done(void *arg)
{
	struct crl_check *check = arg;

	if (check->fn)
		check->fn(check->arg, check->verdict, check->cause.text);
	check_free(check);
}

struct crl_check *crl_check_start(uv_loop_t *loop, const struct credentials *credentials,
				  STACK_OF(X509) *chain, bool connected, crl_check_fn fn,
				  void *arg)
{
	struct crl_check *check = malloc(sizeof(*check));

	if (!check)
		return NULL;
	*check = (struct crl_check){
		.crl = crl_hold(credentials->crl),
		.tls = proto_tls_hold(credentials->tls),
		.chain = X509_chain_up_ref(chain),
		.connected = connected,
		.verdict = CRL_REFUSED,
		.fn = fn,
		.arg = arg,
	};
	if (check->chain && job_start(loop, check_work, check_done, check))
		return check;
	check_free(check);
	return NULL;
}

void crl_check_cancel(struct crl_check *check)
{
	if (check)
		check->fn = NULL;
}

struct crl_scan {
	struct crl *crl;
	struct proto_tls *tls;
	bool verify;
	crl_scan_fn fn;		/* NULL after crl_scan_cancel() */
	void *arg;
	size_t count;
	STACK_OF(X509) *chains[CRL_SCAN_MAX];
	bool suspect[CRL_SCAN_MAX];
};

static void scan_free(struct crl_scan *scan)
{
	for (size_t i = 0; i < scan->count; i++)
		sk_X509_pop_free(scan->chains[i], X509_free);
	proto_tls_put(scan->tls);
	crl_put(scan->crl);
	free(scan);
}

/*
 * Verification may put trusted CAs into a chain that the session's own lacks, so one that
 * is revoked makes every chain suspect.
 */
static void scan_lists(struct crl_scan *scan)
{
	struct crl *crl = scan->crl;
	struct errmsg warning;
	bool all_suspect;

	pthread_mutex_lock(&crl->lock);
	refresh(crl, scan->tls, &warning);
	all_suspect = !crl->all.lists || proto_crls_name_trusted(&crl->all, scan->tls);
	for (size_t i = 0; i < scan->count; i++)
		scan->suspect[i] |= all_suspect || proto_crls_name_any(&crl->all, scan->chains[i]);
	pthread_mutex_unlock(&crl->lock);
}

static bool is_in_any_directory(const struct crl *crl, STACK_OF(X509) *chain)
{
	struct errmsg cause;

	if (!crl || !crl->path || sk_X509_num(chain) < 1)
		return false;
	if (crl->is_dir)
		return search_directory(crl, chain, true, &cause) < 0;
	return revoked_dir_has(crl->given_path, sk_X509_value(chain, 0)) > 0;
}

/* The chains are verified without the lock, for which a newcomer's check would wait. */
static void scan_work(void *arg)
{
	struct crl_scan *scan = arg;
	struct errmsg cause;

	for (size_t i = 0; scan->verify && i < scan->count; i++)
		if (proto_tls_verify(scan->tls, scan->chains[i], NULL, true, &cause) < 0)
			scan->suspect[i] = true;
	if (scan->crl)
		scan_lists(scan);
	for (size_t i = 0; i < scan->count; i++)
		scan->suspect[i] |= is_in_any_directory(scan->crl, scan->chains[i]);
}

static void scan_done(void *arg)
{
	struct crl_scan *scan = arg;

	if (scan->fn)
		scan->fn(scan->arg, scan->suspect, scan->count);
	scan_free(scan);
}

struct crl_scan *crl_scan_start(uv_loop_t *loop, const struct credentials *credentials,
				STACK_OF(X509) *const *chains, size_t count, bool verify,
				crl_scan_fn fn, void *arg)
{
	struct crl_scan *scan = malloc(sizeof(*scan));
	bool complete = true;

	if (!scan)
		return NULL;
	*scan = (struct crl_scan){
		.crl = crl_hold(credentials->crl),
		.tls = proto_tls_hold(credentials->tls),
		.verify = verify,
		.fn = fn,
		.arg = arg,
		.count = count,
	};
	for (size_t i = 0; complete && i < count; i++) {
		scan->chains[i] = X509_chain_up_ref(chains[i]);
		complete = scan->chains[i];
	}
	if (complete && job_start(loop, scan_work, scan_done, scan))
		return scan;
	scan_free(scan);
	return NULL;
}

void crl_scan_cancel(struct crl_scan *scan)
{
	if (scan)
		scan->fn = NULL;
}

struct crl_watch {
	uv_loop_t *loop;
	const struct credentials *credentials;
	struct timer *timer;	/* NULL after crl_watch_free() */
	event_fn changed;
	void *arg;
	struct crl *polled_crl;	/* @polled_crl and @tls are held while a job runs */
	struct proto_tls *tls;
	struct crl_stamp known, found;
	bool has_polled;
	struct errmsg warning;
};

static void poll_work(void *arg)
{
	struct crl_watch *watch = arg;

	watch->found = crl_refresh(watch->polled_crl, watch->tls, &watch->warning);
}

static void poll_release(struct crl_watch *watch)
{
	crl_put(watch->polled_crl);
	proto_tls_put(watch->tls);
	watch->polled_crl = NULL;
	watch->tls = NULL;
}

static void poll_done(void *arg)
{
	struct crl_watch *watch = arg;
	bool first = !watch->has_polled;

	poll_release(watch);
	if (!watch->timer) {
		free(watch);
		return;
	}
	timer_start(watch->timer, POLL_MS);
	if (!first && !memcmp(&watch->known, &watch->found, sizeof(watch->known)))
		return;
	watch->known = watch->found;
	watch->has_polled = true;

	if (*watch->warning.text)
		log_warn("%s", watch->warning.text);
	else if (!first)
		expiry_warn(watch->credentials, EXPIRY_CRL, log_report);
	watch->changed(watch->arg);
}

static void poll_crl(void *arg)
{
	struct crl_watch *watch = arg;
	const struct credentials *credentials = watch->credentials;

	watch->polled_crl = crl_hold(credentials->crl);
	watch->tls = proto_tls_hold(credentials->tls);
	if (watch->polled_crl && job_start(watch->loop, poll_work, poll_done, watch))
		return;
	poll_release(watch);
	timer_start(watch->timer, POLL_MS);
}

struct crl_watch *crl_watch_new(uv_loop_t *loop, const struct credentials *credentials,
				event_fn changed, void *arg)
{
	struct crl_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct crl_watch){
		.loop = loop,
		.credentials = credentials,
		.timer = timer_new(loop, poll_crl, watch),
		.changed = changed,
		.arg = arg,
	};
	if (!watch->timer) {
		free(watch);
		return NULL;
	}
	timer_start(watch->timer, 0);
	return watch;
}

void crl_watch_free(struct crl_watch *watch)
{
	if (!watch)
		return;
	timer_free(watch->timer);
	watch->timer = NULL;
	if (!watch->polled_crl)
		free(watch);
}
