// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "host/dns.h"
#include "host/log.h"

#define TIME_LIMIT_SECONDS	10
#define NOT_FOUND		127
#define MAX_DOMAIN_LEN		253
#define RECORD_SUFFIX		".openvpnd"

struct record_name {
	char s[IF_NAMESIZE + sizeof(RECORD_SUFFIX)];
};

static enum dns_result in_force;

/* It becomes an argument, and a word of resolv.conf. */
static bool is_domain(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");

	return len && len <= MAX_DOMAIN_LEN && !name[len] && name[0] != '-';
}

static void take_domains(struct dns_settings *settings, const struct text_item *list,
			 const char *prefix)
{
	const struct text_item *item;

	DL_FOREACH(list, item) {
		if (!is_domain(item->text))
			log_warn("left out the DNS domain '%s': it is not a domain name",
				 item->text);
		else if (settings->domain_count == DNS_MAX_DOMAINS)
			log_warn("left out the DNS domain '%s': the limit is %d",
				 item->text, DNS_MAX_DOMAINS);
		else
			snprintf(settings->domains[settings->domain_count++],
				 sizeof(settings->domains[0]), "%s%s", prefix, item->text);
	}
}

bool dns_settings_from(struct dns_settings *settings, const struct config *config)
{
	const struct prefix_item *server;

	memset(settings, 0, sizeof(*settings));
	DL_FOREACH(config->dns_servers, server) {
		if (settings->server_count < DNS_MAX_SERVERS)
			settings->servers[settings->server_count++] = server->prefix.ip;
		else
			log_warn("left out the DNS server %s: the limit is %d",
				 ip_text(&server->prefix.ip).s, DNS_MAX_SERVERS);
	}
	take_domains(settings, config->dns_domains, "");
	take_domains(settings, config->dns_route_domains, "~");
	return settings->server_count || settings->domain_count;
}

static bool is_sound(const struct dns_settings *settings)
{
	if (settings->server_count > DNS_MAX_SERVERS ||
	    settings->domain_count > DNS_MAX_DOMAINS)
		return false;
	for (size_t i = 0; i < settings->domain_count; i++) {
		const char *domain = settings->domains[i];

		if (!memchr(domain, '\0', sizeof(settings->domains[i])) ||
		    !is_domain(domain + (*domain == '~')))
			return false;
	}
	return true;
}

static void become(const char *const *argv, int input)
{
	char path[64] = "/sbin/";
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	dup2(input >= 0 ? input : open("/dev/null", O_RDONLY), STDIN_FILENO);
	/* It stays set through exec. */
	alarm(TIME_LIMIT_SECONDS);

	execvp(argv[0], (char *const *)argv);
	strncat(path, argv[0], sizeof(path) - strlen(path) - 1);
	execv(path, (char *const *)argv);
	_exit(NOT_FOUND);
}

/* Returns its exit status, or -1. A negative @input is none. */
static int run(const char *const *argv, int input)
{
	pid_t child = fork();
	int status;

	if (!child)
		become(argv, input);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int revert_resolved(const char *device)
{
	return run((const char *[]){ "resolvectl", "revert", device, NULL }, -1);
}

static int tell_resolved(const char *device, const struct dns_settings *settings)
{
	const char *servers[DNS_MAX_SERVERS + 4] = { "resolvectl", "dns", device };
	const char *domains[DNS_MAX_DOMAINS + 5] = { "resolvectl", "domain", device };
	struct ip_text texts[DNS_MAX_SERVERS];
	bool split = false;
	int status = 0;

	for (size_t i = 0; i < settings->server_count; i++) {
		texts[i] = ip_text(&settings->servers[i]);
		servers[3 + i] = texts[i].s;
	}
	for (size_t i = 0; i < settings->domain_count; i++) {
		domains[3 + i] = settings->domains[i];
		split |= settings->domains[i][0] == '~';
	}
	/* Or the other links' servers would be asked as well. */
	if (!split && settings->server_count)
		domains[3 + settings->domain_count] = "~.";

	if (settings->server_count)
		status = run(servers, -1);
	if (status)
		return status;
	status = run(domains, -1);
	if (status)
		revert_resolved(device);
	return status;
}

static struct record_name record_name(const char *device)
{
	struct record_name name;

	snprintf(name.s, sizeof(name.s), "%s" RECORD_SUFFIX, device);
	return name;
}

static int revert_resolvconf(const char *device)
{
	const struct record_name name = record_name(device);

	return run((const char *[]){ "resolvconf", "-d", name.s, NULL }, -1);
}

static int tell_resolvconf(const char *device, const struct dns_settings *settings)
{
	const struct record_name name = record_name(device);
	int record = memfd_create("resolv.conf", MFD_CLOEXEC);
	unsigned int searched = 0;
	int status;

	if (record < 0)
		return -1;
	for (size_t i = 0; i < settings->server_count; i++)
		dprintf(record, "nameserver %s\n", ip_text(&settings->servers[i]).s);
	for (size_t i = 0; i < settings->domain_count; i++)
		if (settings->domains[i][0] != '~')
			dprintf(record, "%s %s", searched++ ? "" : "search",
				settings->domains[i]);
	if (searched)
		dprintf(record, "\n");

	lseek(record, 0, SEEK_SET);
	status = run((const char *[]){ "resolvconf", "-a", name.s, NULL }, record);
	close(record);
	return status;
}

/* systemd-resolved forgets a link's settings with the link. */
bool dns_has_leftover(const char *device)
{
	/* Those of Debian's resolvconf, and of openresolv before and from 3.17. */
	static const char *const folders[] = { "interface", "interfaces", "keys" };
	char path[128];

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		snprintf(path, sizeof(path), "/run/resolvconf/%s/%s", folders[i],
			 record_name(device).s);
		if (!access(path, F_OK))
			return true;
	}
	return false;
}

/* It knows links by number, and would take ours for one of its own namespace. */
static bool resolved_is_elsewhere(void)
{
	const struct sockaddr_un name = { AF_UNIX, "/run/systemd/resolve/io.systemd.Resolve" };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct ucred peer = {};
	socklen_t len = sizeof(peer);
	struct stat ours, theirs;
	char path[64];

	if (fd < 0)
		return false;
	if (!connect(fd, (const struct sockaddr *)&name, sizeof(name)))
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len);
	close(fd);

	snprintf(path, sizeof(path), "/proc/%d/ns/net", peer.pid);
	return !stat(path, &theirs) && !stat("/proc/self/ns/net", &ours) &&
	       theirs.st_ino != ours.st_ino;
}

static enum dns_result apply(const char *device, const struct dns_settings *settings)
{
	int resolved, resolvconf;

	if (resolved_is_elsewhere())
		return DNS_ELSEWHERE;
	resolved = tell_resolved(device, settings);
	if (!resolved)
		return DNS_BY_RESOLVED;
	resolvconf = tell_resolvconf(device, settings);
	if (!resolvconf)
		return DNS_BY_RESOLVCONF;
	if (resolvconf != NOT_FOUND)
		revert_resolvconf(device);
	return resolved == NOT_FOUND && resolvconf == NOT_FOUND ? DNS_NO_PROGRAM :
								  DNS_FAILED;
}

enum dns_result dns_set(const char *device, const struct dns_settings *settings)
{
	int status = 0;

	if (!is_sound(settings))
		return DNS_FAILED;

	if (in_force == DNS_BY_RESOLVED && if_nametoindex(device))
		status = revert_resolved(device);
	else if (in_force == DNS_BY_RESOLVCONF || dns_has_leftover(device))
		status = revert_resolvconf(device);

	if (settings->server_count || settings->domain_count)
		in_force = apply(device, settings);
	else
		in_force = status ? DNS_FAILED : DNS_NONE;
	return in_force;
}
