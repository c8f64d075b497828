// SPDX-License-Identifier: MIT
/*
 * An OpenVPN plugin for tests, built against OpenVPN's own header for the interface
 * VERSION. "plugin FILE SCRIPT MASK" runs "SCRIPT EVENT CONTEXT ARGUMENT..." for each
 * event in MASK, and for "open", "close", "abort", "new" and "free". The script's exit
 * status is the result, and what it prints is the item "config" of the return list.
 */
#include <errno.h>
#include <openvpn/openvpn-plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION 3
#endif

static char *script;
static const char *no_strings[] = { NULL, NULL };

static void return_options(struct openvpn_plugin_string_list **list, const char *text)
{
	*list = calloc(1, sizeof(**list));
	if (!*list)
		return;
	(*list)->name = strdup("config");
	(*list)->value = strdup(text);
}

static int run(const char *event, const char *context, const char **args, const char **envp,
	       struct openvpn_plugin_string_list **list)
{
	const char *argv[32] = { script, event, context ?: "-" };
	int ends[2], status = -1;
	char printed[1024];
	FILE *output;
	size_t len;
	pid_t pid;

	for (size_t i = 1; args[i]; i++)
		argv[i + 2] = args[i];
	if (pipe(ends))
		return OPENVPN_PLUGIN_FUNC_ERROR;
	pid = fork();
	if (!pid) {
		dup2(ends[1], STDOUT_FILENO);
		closefrom(STDERR_FILENO + 1);
		execve(script, (char **)argv, (char **)envp);
		_exit(1);
	}
	close(ends[1]);
	output = fdopen(ends[0], "r");
	len = fread(printed, 1, sizeof(printed) - 1, output);
	printed[len] = '\0';
	fclose(output);
	waitpid(pid, &status, 0);
	if (list && len)
		return_options(list, printed);
	return WIFEXITED(status) ? WEXITSTATUS(status) : OPENVPN_PLUGIN_FUNC_ERROR;
}

openvpn_plugin_handle_t openvpn_plugin_open_v1(unsigned int *mask, const char *argv[],
					       const char *envp[])
{
	script = strdup(argv[1]);
	*mask = strtoul(argv[2], NULL, 0);
	return run("open", NULL, argv + 2, envp, NULL) ? NULL : script;
}

static int call(int type, const char *context, const char **argv, const char **envp,
		struct openvpn_plugin_string_list **list)
{
	char event[16];

	snprintf(event, sizeof(event), "%d", type);
	return run(event, context, argv, envp, list);
}

int openvpn_plugin_func_v1(openvpn_plugin_handle_t handle, const int type, const char *argv[],
			   const char *envp[])
{
	return handle == script ? call(type, NULL, argv, envp, NULL) : OPENVPN_PLUGIN_FUNC_ERROR;
}

void openvpn_plugin_close_v1(openvpn_plugin_handle_t handle)
{
	run("close", NULL, no_strings, no_strings, NULL);
	free(handle);
}

void openvpn_plugin_abort_v1(openvpn_plugin_handle_t handle)
{
	run("abort", NULL, no_strings, no_strings, NULL);
	free(handle);
}

#if VERSION >= 2
openvpn_plugin_handle_t openvpn_plugin_open_v2(unsigned int *mask, const char *argv[],
					       const char *envp[],
					       struct openvpn_plugin_string_list **list)
{
	script = strdup(argv[1]);
	*mask = strtoul(argv[2], NULL, 0);
	return run("open", NULL, argv + 2, envp, list) ? NULL : script;
}

int openvpn_plugin_func_v2(openvpn_plugin_handle_t handle, const int type, const char *argv[],
			   const char *envp[], void *context,
			   struct openvpn_plugin_string_list **list)
{
	return handle == script ? call(type, context, argv, envp, list) : OPENVPN_PLUGIN_FUNC_ERROR;
}

/* A context is its own number, as text. */
void *openvpn_plugin_client_constructor_v1(openvpn_plugin_handle_t handle)
{
	static int count;
	char *context;

	if (handle != script || asprintf(&context, "%d", count++) < 0)
		return NULL;
	run("new", context, no_strings, no_strings, NULL);
	return context;
}

void openvpn_plugin_client_destructor_v1(openvpn_plugin_handle_t handle, void *context)
{
	if (handle == script)
		run("free", context, no_strings, no_strings, NULL);
	free(context);
}

int openvpn_plugin_select_initialization_point_v1(void)
{
	const char *point = getenv("INIT_POINT");

	return point ? *point - '0' : OPENVPN_PLUGIN_INIT_PRE_DAEMON;
}
#endif

#if VERSION == 3
static plugin_log_t plugin_log;

int openvpn_plugin_open_v3(const int version,
			   const struct openvpn_plugin_args_open_in *arguments,
			   struct openvpn_plugin_args_open_return *retptr)
{
	plugin_log = arguments->callbacks->plugin_log;
	errno = ENOENT;
	plugin_log(PLOG_WARN | PLOG_ERRNO, "test", "structures %d, OpenVPN %u.%u", version,
		   arguments->ovpn_version_major, arguments->ovpn_version_minor);
	plugin_log(PLOG_DEBUG, "test", "only for debugging");
	retptr->handle = openvpn_plugin_open_v2((unsigned int *)&retptr->type_mask,
						arguments->argv, arguments->envp,
						retptr->return_list);
	return !retptr->handle;
}

int openvpn_plugin_func_v3(const int version,
			   const struct openvpn_plugin_args_func_in *arguments,
			   struct openvpn_plugin_args_func_return *retptr)
{
	char subject[256];

	if (arguments->current_cert)
		plugin_log(PLOG_NOTE, "test", "structures %d, depth %d has %s", version,
			   arguments->current_cert_depth,
			   X509_NAME_oneline(X509_get_subject_name(arguments->current_cert),
					     subject, sizeof(subject)));
	return openvpn_plugin_func_v2(arguments->handle, arguments->type, arguments->argv,
				      arguments->envp, arguments->per_client_context,
				      retptr->return_list);
}
#endif
