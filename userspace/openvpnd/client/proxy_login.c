// SPDX-License-Identifier: MIT
/* Gets a proxy's user name and password from the config or the user, and decides when to send. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/proxy_login.h"
#include "common/textfile.h"
#include "util/log.h"

static const char *realm(const struct proxy_login *login)
{
	return login->type == PROXY_HTTP ? "HTTP Proxy" : "SOCKS Proxy";
}

static const char *option(const struct proxy_login *login)
{
	return login->type == PROXY_HTTP ? "http-proxy-user-pass" : "socks-proxy";
}

/* Does nothing if @text is NULL. */
static void store(char **slot, char *text)
{
	if (!text)
		return;
	textfile_free(*slot);
	*slot = text;
}

void proxy_login_forget(struct proxy_login *login)
{
	textfile_free(login->username);
	textfile_free(login->password);
	login->username = NULL;
	login->password = NULL;
	login->typed = false;
}

static void on_answered(void *arg, const char *const *parts)
{
	struct proxy_login *login = arg;
	client_auth_fn fn = login->fn;

	login->fn = NULL;
	if (parts && parts[ANSWER_USERNAME])
		store(&login->username, strdup(parts[ANSWER_USERNAME]));
	if (parts && parts[ANSWER_PASSWORD])
		store(&login->password, strdup(parts[ANSWER_PASSWORD]));
	login->typed = true;
	if (parts && (!login->username || !login->password))
		log_error("the proxy's login has no name or no password");
	fn(login->arg, login->username && login->password);
}

static void switch_to(struct proxy_login *login, const struct proxy *proxy)
{
	if (login->type == proxy->type && login->port == proxy->port &&
	    !strcmp(login->host, proxy->host))
		return;
	proxy_login_forget(login);
	*login = (struct proxy_login){ login->daemon, proxy->type, .port = proxy->port };
	snprintf(login->host, sizeof(login->host), "%s", proxy->host);
}

/* Whether the option @auth lets a password be sent by @scheme when the proxy asks for that. */
static bool may_answer(enum proxy_auth auth, enum proxy_scheme scheme)
{
	return auth > PROXY_AUTH_NONE &&
	       (auth != PROXY_AUTH_AUTO_NCT || scheme != PROXY_SCHEME_BASIC);
}

void proxy_login_prepare(struct proxy_login *login, const struct proxy *proxy, client_auth_fn fn,
			 void *arg)
{
	char *username, *password;

	if (!proxy->type) {
		fn(arg, true);
		return;
	}
	switch_to(login, proxy);
	/* A reload, or another remote with the same proxy, may have changed the option. */
	if (!may_answer(proxy->auth, login->challenge.scheme))
		login->challenge.scheme = PROXY_SCHEME_NONE;
	else if (proxy->auth == PROXY_AUTH_BASIC && !login->challenge.scheme)
		login->challenge.scheme = PROXY_SCHEME_BASIC;

	client_auth_split(proxy->login.text ?: "", &username, &password);
	if (password || !login->typed)
		proxy_login_forget(login);
	store(&login->username, username);
	store(&login->password, password);
	if (!login->challenge.scheme || (login->username && login->password)) {
		fn(arg, true);
		return;
	}

	login->fn = fn;
	login->arg = arg;
	auth_query_start(login->daemon, &(struct auth_query){
		.realm = realm(login),
		.option = option(login),
		.wants_username = !login->username,
		.wants_password = !login->password,
		.answered = on_answered,
		.arg = login,
	});
}

void proxy_login_cancel(struct proxy_login *login)
{
	if (login->fn)
		auth_query_cancel(login->daemon);
	login->fn = NULL;
}

void proxy_login_fill(struct proxy_login *login, struct proxy_request *request)
{
	/* "forget-passwords" may have come since proxy_login_prepare(). */
	login->sent = login->challenge.scheme && login->username && login->password;
	if (!login->sent)
		return;

	for (size_t i = 0; i < sizeof(login->client_nonce) - 1; i += 8)
		snprintf(login->client_nonce + i, 9, "%08" PRIx32, arc4random());
	request->challenge = login->challenge;
	request->username = login->username;
	request->password = login->password;
	request->client_nonce = login->client_nonce;
	/* The next connection gets a new nonce, since a proxy need not accept one twice. */
	if (login->challenge.scheme != PROXY_SCHEME_BASIC)
		login->challenge = (struct proxy_challenge){};
}

void proxy_login_accepted(struct proxy_login *login)
{
	if (login->daemon->config->auth_nocache)
		proxy_login_forget(login);
}

bool proxy_login_challenged(struct proxy_login *login, const struct proxy *proxy,
			    const struct proxy_challenge *challenge, struct errmsg *cause)
{
	/* A proxy that has turned down Basic and offers Digest has not judged the password. */
	bool other_scheme = login->challenge.scheme == PROXY_SCHEME_BASIC &&
			    challenge->scheme > PROXY_SCHEME_BASIC;
	bool allowed = may_answer(proxy->auth, challenge->scheme);

	/* A failure is followed by a pause, which a nonce may not outlast. */
	login->challenge = (struct proxy_challenge){};
	if (login->sent && challenge->stale) {
		errmsg_set(cause, "the proxy's challenge has expired");
	} else if (login->sent && !other_scheme) {
		errmsg_set(cause, "the proxy refuses the user name or the password");
		daemon_notify(login->daemon, "PASSWORD", "Verification Failed: '%s'", realm(login));
		proxy_login_forget(login);
	} else if (proxy->auth <= PROXY_AUTH_NONE) {
		errmsg_set(cause, "the proxy asks for a password; name a file with it in '%s'",
			   proxy->type == PROXY_HTTP ? "http-proxy" : "socks-proxy");
	} else if (!challenge->scheme) {
		errmsg_set(cause, "the proxy asks for a password, but does not say how to send it");
	} else if (!allowed) {
		errmsg_set(cause, "the proxy asks for the password in clear (Basic), which 'auto-nct' forbids");
	} else {
		errmsg_set(cause, "the proxy asks for a password%s",
			   other_scheme ? " by Digest" : "");
		login->challenge = *challenge;
		return true;
	}
	return false;
}
