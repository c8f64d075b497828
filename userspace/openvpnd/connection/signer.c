// SPDX-License-Identifier: MIT
/* The queue of signature requests. */
#include "connection/signer.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct sign_job {
	struct sign_job *prev, *next;
	struct signer *signer;
	struct sign_job **handle;	/* NULL once cancelled */
	signed_fn fn;
	void *arg;
	struct proto_sign_request request;
	bool urgent;
	uint8_t message[];
};

static void job_free(struct sign_job *job)
{
	EVP_PKEY_free(job->request.public_key);
	free(job);
}

/* A loop and not recursion, since every waiting job may fail at once. */
static void advance(struct signer *signer)
{
	if (signer->advancing)
		return;
	signer->advancing = true;
	while (!signer->current && signer->waiting) {
		struct sign_job *job = signer->waiting;

		DL_DELETE(signer->waiting, job);
		signer->current = job;
		signer->begin(signer, &job->request);
	}
	signer->advancing = false;
}

void signer_start(struct signer *signer, struct sign_job **handle,
		  const struct proto_sign_request *request, bool urgent, signed_fn fn, void *arg)
{
	struct sign_job *job = malloc(sizeof(*job) + request->len), *later = NULL;

	signer_cancel(handle);
	if (!job || !EVP_PKEY_up_ref(request->public_key)) {
		free(job);
		fn(arg, NULL, "out of memory");
		return;
	}
	*job = (struct sign_job){ .signer = signer, handle, fn, arg, *request, urgent };
	job->request.message = memcpy(job->message, request->message, request->len);
	*handle = job;
	if (urgent)
		DL_SEARCH_SCALAR(signer->waiting, later, urgent, false);
	/* Without a @later job, this appends. */
	DL_PREPEND_ELEM(signer->waiting, later, job);
	advance(signer);
}

void signer_cancel(struct sign_job **handle)
{
	struct sign_job *job = *handle;

	if (!job)
		return;
	*handle = NULL;
	job->handle = NULL;
	if (job == job->signer->current) {
		job->signer->withdraw(job->signer);
		return;
	}
	DL_DELETE(job->signer->waiting, job);
	job_free(job);
}

void signer_finish(struct signer *signer, const struct sign_block *signature, const char *why)
{
	struct sign_job *job = signer->current;

	signer->current = NULL;
	if (job->handle) {
		*job->handle = NULL;
		/* The peer would refuse a wrong signature too, but not say why. */
		if (signature && !signature_is_valid(&job->request, signature))
			job->fn(job->arg, NULL, "the signature does not match our certificate");
		else
			job->fn(job->arg, signature, why);
	}
	job_free(job);
	advance(signer);
}
