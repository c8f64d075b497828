// SPDX-License-Identifier: MIT
/* Loads a plugin, calls the newest version of each function, and keeps its clients' contexts. */
#include <cap-ng.h>
#include <dlfcn.h>
#include <openssl/pem.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/errmsg.h"
#include "common/version.h"
#include "plugin/callbacks.h"
#include "plugin/host.h"

/* The release of OpenVPN whose interface this is, for plugins that choose features by it. */
#define OPENVPN_MAJOR	2
#define OPENVPN_MINOR	6
#define OPENVPN_PATCH	".14"
#define OPENVPN_VERSION	"2.6.14 compatible [openvpnd " OPENVPND_VERSION "]"

struct context {
	uint64_t client;
	void *data;
};

struct host {
	int socket;
	const struct plugin_message *setup;
	void *library;
	struct plugin_functions fn;
	void *handle;
	unsigned int events;
	void *contexts;		/* a tsearch() tree */
	bool dropped_root;
	struct errmsg cause;
};

static bool fail(struct host *host, const char *cause)
{
	errmsg_set(&host->cause, "%s", cause);
	return false;
}

static bool load(struct host *host)
{
	struct plugin_functions *fn = &host->fn;

	host->library = dlopen(host->setup->argv[0], RTLD_NOW);
	if (!host->library)
		return fail(host, dlerror());

#define FIND(name) (fn->name = dlsym(host->library, "openvpn_plugin_" #name))
	FIND(open_v1);
	FIND(open_v2);
	FIND(open_v3);
	FIND(func_v1);
	FIND(func_v2);
	FIND(func_v3);
	FIND(close_v1);
	FIND(abort_v1);
	FIND(client_constructor_v1);
	FIND(client_destructor_v1);
	FIND(select_initialization_point_v1);
	FIND(min_version_required_v1);
#undef FIND

	if (!(fn->open_v1 || fn->open_v2 || fn->open_v3) ||
	    !(fn->func_v1 || fn->func_v2 || fn->func_v3))
		return fail(host, "it is not an OpenVPN plugin");
	if (fn->min_version_required_v1 && fn->min_version_required_v1() > PLUGIN_ABI_VERSION)
		return fail(host, "it needs a plugin interface newer than version 3");
	return true;
}

static bool drop_privileges(struct host *host)
{
	const struct plugin_message *setup = host->setup;
	int uid = (int)setup->header.uid, gid = (int)setup->header.gid;

	if (host->dropped_root)
		return true;
	host->dropped_root = true;
	if (*setup->text && (chroot(setup->text) || chdir("/")))
		return !errmsg_set(&host->cause, "cannot chroot to '%s': %m", setup->text);
	if (uid == -1 && gid == -1)
		return true;
	capng_clear(CAPNG_SELECT_CAPS);
	if (capng_change_id(uid, gid, CAPNG_DROP_SUPP_GRP))
		return !errmsg_set(&host->cause, "cannot change to the 'user' and 'group': %m");
	return true;
}

/* Frees @list, and returns the value of its first item "config", or NULL. */
static char *take_options(struct plugin_string_list *list)
{
	char *options = NULL;

	while (list) {
		struct plugin_string_list *next = list->next;

		if (!options && list->name && !strcasecmp(list->name, "config"))
			options = list->value;
		else
			free(list->value);
		free(list->name);
		free(list);
		list = next;
	}
	return options;
}

static bool call_open(struct host *host, struct plugin_string_list **returned)
{
	const struct plugin_message *setup = host->setup;
	const struct plugin_args_open_in in = {
		.type_mask = PLUGIN_ALL_EVENTS,
		.argv = setup->argv,
		.envp = setup->envp,
		.callbacks = plugin_callbacks_get(setup->header.value),
		.ssl_api = PLUGIN_SSL_OPENSSL,
		.ovpn_version = OPENVPN_VERSION,
		.ovpn_version_major = OPENVPN_MAJOR,
		.ovpn_version_minor = OPENVPN_MINOR,
		.ovpn_version_patch = OPENVPN_PATCH,
	};
	struct plugin_args_open_return out = { .return_list = returned };

	host->events = PLUGIN_ALL_EVENTS;
	if (host->fn.open_v3) {
		if (host->fn.open_v3(PLUGIN_STRUCT_VERSION, &in, &out) != PLUGIN_SUCCESS)
			return false;
		host->events = out.type_mask;
		host->handle = out.handle;
	} else if (host->fn.open_v2) {
		host->handle = host->fn.open_v2(&host->events, in.argv, in.envp, returned);
	} else {
		host->handle = host->fn.open_v1(&host->events, in.argv, in.envp);
	}
	return host->handle;
}

static bool open_plugin(struct host *host)
{
	int (*select_point)(void) = host->fn.select_initialization_point_v1;
	int point = select_point ? select_point() : 0;
	struct plugin_string_list *returned = NULL;
	char *options;

	if (point == PLUGIN_INIT_POST_UID_CHANGE && !drop_privileges(host))
		return false;
	if (!call_open(host, &returned))
		return fail(host, "it reported an error; check its arguments and its own files");

	/* Without an event that it asks for, or its options, it might let anyone in. */
	options = take_options(returned);
	if (host->events & ~PLUGIN_ALL_EVENTS)
		errmsg_set(&host->cause, "it asks for events that OpenVPN 2.6 does not have (%#x)",
			   host->events & ~PLUGIN_ALL_EVENTS);
	else if (point == PLUGIN_INIT_PRE_CONFIG_PARSE && options && *options)
		fail(host, "it adds options to the config, which only 'config' may do");
	free(options);
	return !*host->cause.text;
}

static int compare_contexts(const void *a, const void *b)
{
	const struct context *x = a, *y = b;

	return (x->client > y->client) - (x->client < y->client);
}

static struct context *find_context(struct host *host, uint64_t client)
{
	struct context key = { .client = client };
	struct context **node = tfind(&key, &host->contexts, compare_contexts);

	return node ? *node : NULL;
}

/* A context is made at a client's first event, so a mere first packet costs a plugin nothing. */
static struct context *get_context(struct host *host, uint64_t client)
{
	struct context *context = find_context(host, client);

	if (context)
		return context;
	context = calloc(1, sizeof(*context));
	if (context)
		context->client = client;
	if (!context || !tsearch(context, &host->contexts, compare_contexts)) {
		free(context);
		fail(host, "out of memory");
		return NULL;
	}
	if (host->fn.client_constructor_v1)
		context->data = host->fn.client_constructor_v1(host->handle);
	return context;
}

static void forget_context(struct host *host, uint64_t client)
{
	struct context *context = find_context(host, client);

	if (!context)
		return;
	if (host->fn.client_destructor_v1 && context->data)
		host->fn.client_destructor_v1(host->handle, context->data);
	tdelete(context, &host->contexts, compare_contexts);
	free(context);
}

static void reply(struct host *host, enum plugin_op op, int value, const char *text)
{
	const struct plugin_message message = { { .op = op, .value = value }, .text = text };

	fflush(NULL);
	if (!plugin_message_send(host->socket, &message))
		shutdown(host->socket, SHUT_RDWR);
}

static X509 *read_certificate(const char *pem)
{
	BIO *bio = BIO_new_mem_buf(pem, -1);
	X509 *cert = bio ? PEM_read_bio_X509(bio, NULL, NULL, NULL) : NULL;

	BIO_free(bio);
	return cert;
}

static int call_func(struct host *host, const struct plugin_args_func_in *in,
		     struct plugin_string_list **returned)
{
	if (host->fn.func_v3)
		return host->fn.func_v3(PLUGIN_STRUCT_VERSION, in,
					&(struct plugin_args_func_return){ returned });
	if (host->fn.func_v2)
		return host->fn.func_v2(in->handle, in->type, in->argv, in->envp,
					in->per_client_context, returned);
	return host->fn.func_v1(in->handle, in->type, in->argv, in->envp);
}

static void answer_call(struct host *host, const struct plugin_message *request)
{
	const struct context *context = get_context(host, request->header.id);
	const struct plugin_args_func_in in = {
		.type = request->header.value,
		.argv = request->argv,
		.envp = request->envp,
		.handle = host->handle,
		.per_client_context = context ? context->data : NULL,
		.current_cert_depth = *request->text ? request->header.cert_depth : -1,
		.current_cert = *request->text ? read_certificate(request->text) : NULL,
	};
	struct plugin_string_list *returned = NULL;

	if (!context || (*request->text && !in.current_cert)) {
		reply(host, PLUGIN_OP_FAILED, 0, "out of memory");
	} else {
		int result = call_func(host, &in, &returned);
		char *options = take_options(returned);

		reply(host, PLUGIN_OP_DONE, result, options);
		free(options);
	}
	X509_free(in.current_cert);
}

/* Returns true at PLUGIN_OP_CLOSE, and false if the daemon has gone or root cannot be dropped. */
static bool answer_requests(struct host *host)
{
	struct plugin_message request;

	while (plugin_message_receive(host->socket, &request)) {
		enum plugin_op op = request.header.op;

		if (op == PLUGIN_OP_CALL) {
			answer_call(host, &request);
		} else if (op == PLUGIN_OP_FORGET) {
			forget_context(host, request.header.id);
			reply(host, PLUGIN_OP_DONE, 0, NULL);
		}
		plugin_message_free(&request);

		if (op == PLUGIN_OP_CLOSE)
			return true;
		if (op == PLUGIN_OP_DROP_ROOT && !drop_privileges(host)) {
			fprintf(stderr, "%s\n", host->cause.text);
			break;
		}
	}
	return false;
}

void plugin_host_serve(int socket, const struct plugin_message *setup, bool drop_root)
{
	struct host host = { .socket = socket, .setup = setup };

	/* The context of client 0 is for the events that concern no client. */
	if (!load(&host) || !open_plugin(&host) || !get_context(&host, 0) ||
	    (drop_root && !drop_privileges(&host))) {
		reply(&host, PLUGIN_OP_FAILED, 0, host.cause.text);
		return;
	}
	reply(&host, PLUGIN_OP_DONE, (int)host.events, NULL);

	if (!answer_requests(&host)) {
		if (host.fn.abort_v1)
			host.fn.abort_v1(host.handle);
		return;
	}
	forget_context(&host, 0);
	if (host.fn.close_v1)
		host.fn.close_v1(host.handle);
	dlclose(host.library);
	reply(&host, PLUGIN_OP_DONE, 0, NULL);
}
