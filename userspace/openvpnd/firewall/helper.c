// SPDX-License-Identifier: MIT
/* The process ovpn-firewall: loads the table, changes its sets, and looks after forwarding. */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <nftables/libnftables.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/io.h"
#include "common/macros.h"
#include "common/text.h"
#include "firewall/helper.h"
#include "libovpn/nftset.h"
#include "privsep/message.h"

#define RULES_PATH	"/proc/self/fd/"
#define MAX_DESCRIPTOR	16
#define TABLE_TRIES	100
#define TABLE_PAUSE_US	50000

struct helper {
	const char *device, *table;
	uint32_t ifindex;
	struct nft_ctx *nft;
	int netlink;		/* the socket inside @nft */
	bool loaded;
	struct forwarding forwarding;
	char *others_chain;	/* the commands that last filled openvpnd_others, or NULL */
};

/* libnftables does not tell its socket, but it is the only one of its kind in this process. */
static int find_netlink_socket(void)
{
	for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
		int domain = 0, protocol = 0;
		socklen_t len = sizeof(domain);

		getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &len);
		getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len);
		if (domain == AF_NETLINK && protocol == NETLINK_NETFILTER)
			return fd;
	}
	return -1;
}

/* Keeps the first error, and its line if that is in the administrator's rules. */
static int run(struct helper *helper, const char *commands, struct errmsg *problem)
{
	int failed = nft_run_cmd_from_buffer(helper->nft, commands);
	const char *errors = nft_ctx_get_error_buffer(helper->nft) ?: "", *error, *place;
	int len;

	nft_ctx_get_output_buffer(helper->nft);
	if (!failed)
		return 0;
	error = strstr(errors, "Error: ");
	if (!error)
		return errmsg_set(problem, "nftables: %.*s", (int)strcspn(errors, "\n"), errors);

	place = memrchr(errors, '\n', error - errors);
	place = text_after(place ? place + 1 : errors, RULES_PATH);
	place = place ? strchr(place, ':') : NULL;
	error += strlen("Error: ");
	len = strcspn(error, "\n");
	if (place)
		return errmsg_set(problem, "firewall-rules, line %ld: %.*s",
				  strtol(place + 1, NULL, 10), len, error);
	return errmsg_set(problem, "nftables: %.*s", len, error);
}

/* The rules know the device by its name and its index, and only in this namespace. */
static int check_device(const struct helper *helper, struct errmsg *problem)
{
	unsigned int index = if_nametoindex(helper->device);

	if (index == helper->ifindex || (!index && errno != ENODEV))
		return 0;
	return errmsg_set(problem, "%s has been renamed, deleted or moved to another namespace",
			  helper->device);
}

static int start(struct helper *helper, const struct privileges *privileges,
		 struct errmsg *problem)
{
	char command[2 * OVPN_NFT_NAME_SIZE];
	struct errmsg absent;
	int probe;

	if (forwarding_open(&helper->forwarding, helper->device, problem) ||
	    check_device(helper, problem))
		return -1;
	if (!privileges_change_identity(privileges))
		return errmsg_set(problem, "cannot change to the 'user' and 'group': %m");
	/* Without this socket, libnftables would exit. */
	probe = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
	if (probe < 0)
		return errmsg_set(problem, "this kernel offers no nftables: %m");
	close(probe);
	helper->nft = nft_ctx_new(NFT_CTX_DEFAULT);
	helper->netlink = find_netlink_socket();
	if (helper->netlink < 0 || nft_ctx_buffer_output(helper->nft) ||
	    nft_ctx_buffer_error(helper->nft))
		return errmsg_set(problem, "cannot set up libnftables");

	/* The table of the last server on this device outlives it for a moment. */
	snprintf(command, sizeof(command), "list table inet %s", helper->table);
	for (int i = 0; i < TABLE_TRIES; i++) {
		if (run(helper, command, &absent))
			return 0;
		usleep(TABLE_PAUSE_US);
	}
	return errmsg_set(problem, "the nftables table 'inet %s' exists; delete it", helper->table);
}

static void print_others_chain(FILE *out, const struct helper *helper,
			       struct forwarding_needs needs)
{
	fprintf(out, "table inet %s {\nflags owner\nchain openvpnd_others {\n"
		"type filter hook forward priority filter\n", helper->table);
	forwarding_print_rules(out, needs);
	fputs("}\n}\n", out);
}

/* After a failure the chain stays as it was, until the next change of an interface. */
static void update_others_chain(struct helper *helper)
{
	struct errmsg unused;
	char *text = NULL;
	size_t len;
	FILE *out = helper->loaded ? open_memstream(&text, &len) : NULL;

	if (!out)
		return;
	fprintf(out, "flush chain inet %s openvpnd_others\n", helper->table);
	print_others_chain(out, helper, helper->forwarding.needs);
	if (fclose(out) || text_equal(text, helper->others_chain) || run(helper, text, &unused)) {
		free(text);
		return;
	}
	free(helper->others_chain);
	helper->others_chain = text;
}

/* One transaction. The rules are included as a file, so that an error has a line number. */
static int replace_table(struct helper *helper, const char *commands, int rules,
			 struct forwarding_needs needs, struct errmsg *problem)
{
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);
	int err;

	if (!out)
		return errmsg_set(problem, "out of memory");
	if (helper->loaded)
		fprintf(out, "delete table inet %s\n", helper->table);
	print_others_chain(out, helper, needs);
	fprintf(out, "%stable inet %s {\nflags owner\ndefine vpn = \"%s\"\n"
		"include \"" RULES_PATH "%d\"\n}\n", commands, helper->table, helper->device, rules);
	err = fclose(out) ? errmsg_set(problem, "out of memory") : run(helper, text, problem);
	free(text);
	return err;
}

/* Forwarding is on only while the rules that limit it are in place. */
static void load(struct helper *helper, struct forwarding_needs needs, const char *data,
		 size_t len, struct firewall_reply *reply)
{
	const char *rules = data + MIN(strlen(data) + 1, len);
	struct forwarding_needs before = helper->forwarding.needs, both;
	int file = memfd_create("firewall-rules", 0);
	struct errmsg unused;

	for (size_t i = 0; i < ARRAY_SIZE(both.of); i++)
		both.of[i] = MIN(needs.of[i], before.of[i]);
	forwarding_set(&helper->forwarding, both, &unused);

	if (file < 0 || io_write_all(file, rules, strlen(rules)))
		errmsg_set(&reply->problem, "cannot pass on the rules: %m");
	else
		replace_table(helper, data, file, needs, &reply->problem);
	close(file);

	if (*reply->problem.text) {
		forwarding_set(&helper->forwarding, before, &unused);
	} else {
		/* The new table is in force by now, so a reload can no longer fail. */
		if (forwarding_set(&helper->forwarding, needs, &reply->problem) && helper->loaded)
			reply->kind = FIREWALL_WARNING;
		helper->loaded = true;
	}
	free(helper->others_chain);
	helper->others_chain = NULL;
	update_others_chain(helper);
}

static void change_sets(struct helper *helper, const void *data, size_t len,
			struct errmsg *problem)
{
	int err = ovpn_nft_change_sets(helper->netlink, helper->table, data,
				       len / sizeof(struct ovpn_nft_change));

	if (err)
		errmsg_set(problem, "nftables: %s", strerror(-err));
}

static void handle_request(struct helper *helper, const struct firewall_request *request, int fd,
			   struct firewall_reply *reply)
{
	struct stat file;
	char *data = fstat(fd, &file) ? NULL : calloc(1, file.st_size + 1);

	if (!data || pread(fd, data, file.st_size, 0) != file.st_size)
		errmsg_set(&reply->problem, "cannot read the request: %m");
	else if (request->op == FIREWALL_LOAD)
		load(helper, request->needs, data, file.st_size, reply);
	else
		change_sets(helper, data, file.st_size, &reply->problem);
	free(data);
}

/* Returns whether the daemon asked for the end. If not, it is dying. */
static bool serve(struct helper *helper, int socket)
{
	struct pollfd events[] = {
		{ .fd = socket, .events = POLLIN },
		{ .fd = helper->forwarding.changes, .events = POLLIN },
	};

	while (TEMP_FAILURE_RETRY(poll(events, ARRAY_SIZE(events), -1)) > 0) {
		struct firewall_request request;
		struct firewall_reply reply = {};
		int data;

		if (events[1].revents) {
			forwarding_follow(&helper->forwarding);
			if (check_device(helper, &reply.problem)) {
				reply.kind = FIREWALL_FATAL;
				privsep_send_raw(socket, &reply, sizeof(reply), -1);
			}
			update_others_chain(helper);
		}
		if (!events[0].revents)
			continue;
		if (!privsep_receive_raw(socket, &request, sizeof(request), &data))
			break;
		if (request.op == FIREWALL_STOP)
			return true;
		handle_request(helper, &request, data, &reply);
		close(data);
		privsep_send_raw(socket, &reply, sizeof(reply), -1);
	}
	return false;
}

void firewall_serve(int socket, pid_t parent, const struct firewall_spec *spec, const char *table)
{
	struct helper helper = { spec->device, table, spec->ifindex, .netlink = -1 };
	struct pollfd daemon = { .fd = syscall(SYS_pidfd_open, parent, 0), .events = POLLIN };
	struct firewall_reply reply = {};
	int err = start(&helper, spec->privileges, &reply.problem);
	bool asked;

	privsep_send_raw(socket, &reply, sizeof(reply), helper.netlink);
	if (err)
		return;
	asked = serve(&helper, socket);
	shutdown(socket, SHUT_RDWR);
	forwarding_set(&helper.forwarding, (struct forwarding_needs){}, &reply.problem);
	/* The rules must outlast the peers, which end when the daemon's last socket has closed. */
	if (!asked && daemon.fd >= 0)
		TEMP_FAILURE_RETRY(poll(&daemon, 1, -1));
}
