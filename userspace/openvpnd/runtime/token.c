// SPDX-License-Identifier: MIT
/* Drives the calls of credentials/pkcs11.h from the event loop. */
#include "runtime/token.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "runtime/daemon.h"
#include "util/job.h"
#include "util/log.h"

struct token_task {
	struct token *token;
	struct pkcs11_call call;
	token_fn fn;
	void *arg;
	bool withdrawn;
	char question[128];		/* the realm of a PIN, or the request for a token */
};

struct token {
	struct daemon *daemon;
	struct pkcs11 *pkcs11;
	struct signer signer;
	struct token_task *signing;
	struct token_task *asking;	/* the task whose query is pending */
	char saved_pin[PKCS11_MAX_PIN];	/* from "askpass FILE", until it proves wrong */
	bool stopped;
};

static void task_end(struct token_task *task)
{
	if (!task->token->stopped || task == task->token->signing)
		task->fn(task->arg, &task->call);
	pkcs11_call_clear(&task->call);
	free(task);
}

static void task_fail(struct token_task *task, const char *why)
{
	task->call.result = PKCS11_FAILED;
	errmsg_set(&task->call.cause, "the token '%s' %s", task->call.label, why);
	task_end(task);
}

static void run_in_thread(void *arg)
{
	struct token_task *task = arg;

	pkcs11_run(task->token->pkcs11, &task->call);
}

static void on_call_returned(void *arg);

static void task_run(struct token_task *task)
{
	if (!job_start(task->token->daemon->loop, run_in_thread, on_call_returned, task))
		task_fail(task, "cannot be used: out of memory");
}

static void on_answered(void *arg, const char *const *parts)
{
	const char *answer = parts ? parts[ANSWER_PASSWORD] : NULL;
	struct token_task *task = arg;
	bool is_pin = task->call.result != PKCS11_NEEDS_TOKEN;

	task->token->asking = NULL;
	if (!answer || !strcmp(answer, "cancel") || (is_pin && !*answer)) {
		task_fail(task, is_pin ? "needs a PIN, and none was given" : "is not present");
		return;
	}
	if (is_pin)
		snprintf(task->call.pin, sizeof(task->call.pin), "%s", answer);
	task_run(task);
}

static void ask(struct token_task *task)
{
	struct auth_query query = { .wants_password = true, .answered = on_answered, .arg = task };
	const char *label = task->call.label;

	if (task->call.result == PKCS11_NEEDS_TOKEN) {
		log_event("waiting for the token '%s' to be inserted", label);
		snprintf(task->question, sizeof(task->question), "Please insert %s token", label);
		query.kind = QUERY_CONFIRMATION;
		query.realm = "token-insertion-request";
		query.message = task->question;
	} else {
		snprintf(task->question, sizeof(task->question), "%s token", label);
		query.realm = task->question;
	}
	text_sanitize(task->question);
	task->token->asking = task;
	auth_query_start(task->token->daemon, &query);
}

static void on_call_returned(void *arg)
{
	struct token_task *task = arg;
	struct pkcs11_call *call = &task->call;
	struct token *token = task->token;

	if (call->result == PKCS11_WRONG_PIN) {
		log_warn("the PIN of the token '%s' is wrong", call->label);
		explicit_bzero(token->saved_pin, sizeof(token->saved_pin));
	}
	if (call->result == PKCS11_DONE || call->result == PKCS11_FAILED) {
		task_end(task);
	} else if (task->withdrawn || token->stopped) {
		task_fail(task, "is no longer needed");
	} else if (call->result == PKCS11_NEEDS_PIN && *token->saved_pin &&
		   call->operation != PKCS11_LIST) {
		/* Not for a list, which would try the PIN on other tokens too. */
		memcpy(call->pin, token->saved_pin, sizeof(call->pin));
		task_run(task);
	} else {
		ask(task);
	}
}

/* Without memory it calls @fn, and returns NULL. */
static struct token_task *task_new(struct token *token, enum pkcs11_operation operation,
				   token_fn fn, void *arg)
{
	static const struct pkcs11_call no_memory = {
		.result = PKCS11_FAILED,
		.cause = { "out of memory" },
	};
	struct token_task *task = malloc(sizeof(*task));

	if (task)
		*task = (struct token_task){ token, { .operation = operation }, fn, .arg = arg };
	else
		fn(arg, &no_memory);
	return task;
}

void token_list(struct token *token, bool may_ask, token_fn fn, void *arg)
{
	struct token_task *task = task_new(token, PKCS11_LIST, fn, arg);

	if (!task)
		return;
	task->call.public_only = !may_ask;
	task_run(task);
}

void token_select(struct token *token, const char *id, token_fn fn, void *arg)
{
	struct token_task *task = task_new(token, PKCS11_SELECT, fn, arg);

	if (!task)
		return;
	task->call.id = strdup(id);
	if (task->call.id)
		task_run(task);
	else
		task_fail(task, "cannot be used: out of memory");
}

static void on_signed(void *arg, const struct pkcs11_call *call)
{
	struct token *token = arg;

	token->signing = NULL;
	signer_finish(&token->signer, call->result == PKCS11_DONE ? &call->signature : NULL,
		      call->cause.text);
}

static void begin_signing(struct signer *signer, const struct proto_sign_request *request)
{
	struct token *token = container_of(signer, struct token, signer);
	struct token_task *task = task_new(token, PKCS11_SIGN, on_signed, token);

	if (!task)
		return;
	token->signing = task;
	task->call.scheme = request->scheme;
	task->call.digest = request->digest;
	if (signature_digest_input(request, &task->call.input))
		task_run(task);
	else
		task_fail(task, "cannot take what TLS wants signed");
}

static void cancel_question(struct token *token)
{
	struct token_task *task = token->asking;

	if (!task)
		return;
	token->asking = NULL;
	if (token->daemon->pending_query.query.arg == task)
		auth_query_cancel(token->daemon);
	task_fail(task, "is no longer needed");
}

/* A call that is running cannot be interrupted, so the next signature waits for it. */
static void withdraw_signing(struct signer *signer)
{
	struct token *token = container_of(signer, struct token, signer);

	token->signing->withdrawn = true;
	cancel_question(token);
}

void token_stop(struct token *token)
{
	token->stopped = true;
	cancel_question(token);
}

struct signer *token_signer(struct token *token)
{
	return &token->signer;
}

struct token *token_new(struct daemon *daemon)
{
	const char *pin = daemon->config->askpass.text ?: "";
	struct token *token = malloc(sizeof(*token));

	if (!token)
		return NULL;
	*token = (struct token){
		.daemon = daemon,
		.pkcs11 = pkcs11_new(&daemon->config->pkcs11),
		.signer = { .begin = begin_signing, .withdraw = withdraw_signing },
	};
	snprintf(token->saved_pin, sizeof(token->saved_pin), "%.*s", (int)strcspn(pin, "\r\n"),
		 pin);
	if (token->pkcs11)
		return token;
	token_free(token);
	return NULL;
}

void token_free(struct token *token)
{
	if (!token)
		return;
	pkcs11_free(token->pkcs11);
	explicit_bzero(token, sizeof(*token));
	free(token);
}
