// SPDX-License-Identifier: MIT
/* Keeps a hook's environment as the array of NAME=VALUE strings that execve() takes. */
#include <ctype.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks/env.h"

#define MAX_NAME 256

struct env_entry {
	size_t place;	/* in env->strings */
	char string[];
};

struct env {
	char **strings;
	size_t count, capacity;
	void *by_name;	/* a tsearch() tree of the strings */
	bool failed;	/* an allocation has failed */
};

static struct env_entry *entry_of(char *string)
{
	return (void *)(string - offsetof(struct env_entry, string));
}

/* A name ends at '=', or with its string. */
static int compare_names(const void *one, const void *other)
{
	const unsigned char *a = one, *b = other;

	while (*a == *b && *a && *a != '=') {
		a++;
		b++;
	}
	return (*a == '=' ? 0 : *a) - (*b == '=' ? 0 : *b);
}

static void free_string(void *string)
{
	explicit_bzero(string, strlen(string));
	free(entry_of(string));
}

static bool make_room(struct env *env)
{
	size_t capacity = 2 * env->capacity + 32;
	char **strings;

	if (env->count < env->capacity)
		return true;
	strings = reallocarray(env->strings, capacity + 1, sizeof(*strings));
	if (!strings)
		return false;
	strings[env->count] = NULL;
	env->strings = strings;
	env->capacity = capacity;
	return true;
}

/* Adds the string @head@tail, whose name must not be set yet. */
static void append(struct env *env, const char *head, const char *tail)
{
	struct env_entry *entry = malloc(sizeof(*entry) + strlen(head) + strlen(tail) + 1);

	if (!entry) {
		env->failed = true;
		return;
	}
	entry->place = env->count;
	stpcpy(stpcpy(entry->string, head), tail);
	if (!make_room(env) || !tsearch(entry->string, &env->by_name, compare_names)) {
		free_string(entry->string);
		env->failed = true;
		return;
	}
	env->strings[env->count++] = entry->string;
	env->strings[env->count] = NULL;
}

struct env *env_new(void)
{
	struct env *env = calloc(1, sizeof(*env));

	if (!env)
		return NULL;
	env->failed = !make_room(env);
	return env;
}

struct env *env_copy(const struct env *env)
{
	struct env *copy = env_strings(env) ? env_new() : NULL;

	for (size_t i = 0; copy && i < env->count; i++)
		append(copy, env->strings[i], "");
	return copy;
}

void env_free(struct env *env)
{
	if (!env)
		return;
	tdestroy(env->by_name, free_string);
	free(env->strings);
	free(env);
}

static char *find(const struct env *env, const char *name)
{
	char **node = env ? tfind(name, &env->by_name, compare_names) : NULL;

	return node ? *node : NULL;
}

void env_unset(struct env *env, const char *name)
{
	char *string = find(env, name), *last;

	if (!string)
		return;
	tdelete(string, &env->by_name, compare_names);
	last = env->strings[--env->count];
	entry_of(last)->place = entry_of(string)->place;
	env->strings[entry_of(last)->place] = last;
	env->strings[env->count] = NULL;
	free_string(string);
}

static void __printf(3, 0) set(struct env *env, char *name, const char *format,
			       va_list args)
{
	char *value, head[MAX_NAME + 1];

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
	stpcpy(stpcpy(head, name), "=");
	append(env, head, value);
	explicit_bzero(value, strlen(value));
	free(value);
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
