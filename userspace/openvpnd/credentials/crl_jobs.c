// SPDX-License-Identifier: MIT
/* The work of crl.c, kept off the loop. */
#include "credentials/crl.h"
#include "credentials/expiry.h"
#include "util/job.h"
#include "util/log.h"

#define POLL_MS 1000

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

struct crl_check *crl_check_start(uv_loop_t *loop, const struct credentials *credentials, STACK_OF(X509) *chain,
				  bool connected, crl_check_fn fn, void *arg)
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
	if (check->chain && job_start(daemon->loop, check_work, check_done, check))
		return check;
	check_free(check);
	return NULL;
}

void crl_check_cancel(struct crl_check *check)
{
	if (check)
		check->fn = NULL;
}

struct crl_watch {
	struct daemon *daemon;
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
	if (watch->polled_crl && job_start(watch->daemon->loop, poll_work, poll_done, watch))
		return;
	poll_release(watch);
	timer_start(watch->timer, POLL_MS);
}

struct crl_watch *crl_watch_new(uv_loop_t *loop, const struct credentials *credentials, event_fn changed, void *arg)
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
