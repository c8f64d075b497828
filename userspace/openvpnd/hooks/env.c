// SPDX-License-Identifier: MIT
/* Keeps a hook's environment as the array of NAME=VALUE strings that execve() takes. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks/env.h"

#define MAX_NAME 256

struct env {
	char **strings;
	size_t count;
	bool failed;	/* an allocation has failed */
};

static void wipe_and_free(char *string)
{
	if (string)
		explicit_bzero(string, strlen(string));
	free(string);
}

/* Takes ownership of @string, which is NULL if its allocation failed. */
static void append(struct env *env, char *string)
{
	char **strings = NULL;

	if (string)
		strings = reallocarray(env->strings, env->count + 2, sizeof(*strings));
	if (!strings) {
		wipe_and_free(string);
		env->failed = true;
		return;
	}
	strings[env->count++] = string;
	strings[env->count] = NULL;
	env->strings = strings;
}

struct env *env_new(void)
{
	struct env *env = calloc(1, sizeof(*env));

	if (!env)
		return NULL;
	env->strings = calloc(1, sizeof(*env->strings));
	env->failed = !env->strings;
	return env;
}

struct env *env_copy(const struct env *env)
{
	struct env *copy = env_strings(env) ? env_new() : NULL;

	for (size_t i = 0; copy && i < env->count; i++)
		append(copy, strdup(env->strings[i]));
	return copy;
}

void env_free(struct env *env)
{
	if (!env)
		return;
	while (env->count)
		wipe_and_free(env->strings[--env->count]);
	free(env->strings);
	free(env);
}

static char **find(const struct env *env, const char *name)
{
	size_t len = strlen(name);

	for (size_t i = 0; env && i < env->count; i++)
		if (!strncmp(env->strings[i], name, len) && env->strings[i][len] == '=')
			return &env->strings[i];
	return NULL;
}

void env_unset(struct env *env, const char *name)
{
	char **string = find(env, name);

	if (!string)
		return;
	wipe_and_free(*string);
	*string = env->strings[--env->count];
	env->strings[env->count] = NULL;
}

static void __printf(3, 0) set(struct env *env, char *name, const char *format,
			       va_list args)
{
	char *value, *string;

	if (!env)
		return;
	if (vasprintf(&value, format, args) < 0) {
		env->failed = true;
		return;
	}
	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	for (char *c = value; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '_';

	env_unset(env, name);
	append(env, asprintf(&string, "%s=%s", name, value) < 0 ? NULL : string);
	wipe_and_free(value);
}

void env_set(struct env *env, const char *name, const char *format, ...)
{
	char copy[MAX_NAME];
	va_list args;

	snprintf(copy, sizeof(copy), "%s", name);
	va_start(args, format);
	set(env, copy, format, args);
	va_end(args);
}

void env_set_default(struct env *env, const char *name, const char *value)
{
	if (!find(env, name))
		env_set(env, name, "%s", value);
}

void env_set_nth(struct env *env, const char *name, unsigned int number,
		 const char *format, ...)
{
	char numbered[MAX_NAME];
	va_list args;

	snprintf(numbered, sizeof(numbered), "%s_%u", name, number);
	va_start(args, format);
	set(env, numbered, format, args);
	va_end(args);
}

void env_set_ip(struct env *env, const char *name, const struct ovpn_ip *ip)
{
	if (ip->family)
		env_set(env, name, "%s", ip_text(ip).s);
}

void env_set_endpoint(struct env *env, const char *prefix,
		      const union ovpn_endpoint *endpoint)
{
	bool ipv6 = endpoint->sa.sa_family == AF_INET6;
	char name[MAX_NAME], text[INET6_ADDRSTRLEN];

	if (!inet_ntop(endpoint->sa.sa_family,
		       ipv6 ? (const void *)&endpoint->v6.sin6_addr :
			      (const void *)&endpoint->v4.sin_addr,
		       text, sizeof(text)))
		return;
	snprintf(name, sizeof(name), "%s_ip%s", prefix, ipv6 ? "6" : "");
	env_set(env, name, "%s", text);
	snprintf(name, sizeof(name), "%s_port", prefix);
	env_set(env, name, "%u",
		ntohs(ipv6 ? endpoint->v6.sin6_port : endpoint->v4.sin_port));
}

char **env_strings(const struct env *env)
{
	return env && !env->failed ? env->strings : NULL;
}
