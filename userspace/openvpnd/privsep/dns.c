// SPDX-License-Identifier: MIT
/* Applies and reverts the tunnel's DNS settings by running resolvectl or resolvconf. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "privsep/dns.h"
#include "privsep/dns_probe.h"
#include "util/log.h"

#define TIME_LIMIT_SECONDS	10
#define NOT_FOUND		127
#define MAX_DOMAIN_LEN		253
#define RECORD_PREFIX		"tun0."
#define RECORD_SUFFIX		".openvpnd"

struct record_name {
	char s[IF_NAMESIZE + sizeof(RECORD_PREFIX RECORD_SUFFIX)];
};

/* Which program holds the settings that the last dns_set() applied. */
static bool set_in_resolved, set_in_resolvconf;

/* Strict, because @name becomes a program's argument and a word of resolv.conf. */
static bool is_domain(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");

	return len && len <= MAX_DOMAIN_LEN && !name[len] && name[0] != '-';
}

static void add_domains(struct dns_settings *settings, const struct text_item *list,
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
	add_domains(settings, config->dns_domains, "");
	add_domains(settings, config->dns_route_domains, "~");
	return settings->server_count || settings->domain_count;
}

static bool settings_are_valid(const struct dns_settings *settings)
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

/* Searches PATH, and then the system directories, which the PATH of a non-root user may lack. */
static bool find_program(const char *name, char path[PATH_MAX])
{
	char dirs[PATH_MAX], *rest = dirs, *dir;

	snprintf(dirs, sizeof(dirs), "%.4000s:/usr/sbin:/usr/bin:/sbin:/bin",
		 getenv("PATH") ?: "");
	while ((dir = strsep(&rest, ":")))
		if (*dir == '/' && snprintf(path, PATH_MAX, "%s/%s", dir, name) < PATH_MAX &&
		    !access(path, X_OK))
			return true;
	return false;
}

/*
 * systemd installs resolvconf as a link to resolvectl. That one does not count, since
 * running it would bypass the check of systemd-resolved's network namespace.
 */
static bool has_real_resolvconf(void)
{
	char path[PATH_MAX], real[PATH_MAX];

	return find_program("resolvconf", path) && realpath(path, real) &&
	       strcmp(basename(real), "resolvectl") != 0;
}

static void exec_program(const char *path, const char *const *argv, char **envp, int input)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	dup2(input >= 0 ? input : null, STDIN_FILENO);
	/* The program must not block on a full log pipe when it prints a warning. */
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		struct pollfd writable = { .fd = fd, .events = POLLOUT };

		if (poll(&writable, 1, 0) != 1 || writable.revents != POLLOUT)
			dup2(null, fd);
	}
	/* The alarm survives execve(), and limits the program's run time. */
	alarm(TIME_LIMIT_SECONDS);

	execve(path, (char *const *)argv, envp);
	_exit(NOT_FOUND);
}

/* Runs @argv and returns its exit status, or -1. @input is its standard input, or -1 for none. */
static int run_with(const char *const *argv, int input, bool exclusive)
{
	char path[PATH_MAX], **envp;
	size_t count = 0;
	pid_t child;
	int status;

	if (!find_program(argv[0], path))
		return NOT_FOUND;
	while (environ[count])
		count++;
	envp = calloc(count + 2, sizeof(*envp));
	if (!envp)
		return -1;
	memcpy(envp, environ, count * sizeof(*envp));
	/* IF_EXCLUSIVE stands for openresolv's -x, which Debian's resolvconf would refuse. */
	envp[count] = exclusive ? "IF_EXCLUSIVE=1" : NULL;

	/*
	 * After fork(), a handler of libuv would replace two descriptors that it takes for its
	 * own. The privileged helper has closed those, and @input may have one's number.
	 */
	child = _Fork();
	if (!child)
		exec_program(path, argv, envp, input);
	free(envp);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -1;
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int run(const char *const *argv)
{
	return run_with(argv, -1, false);
}

/* Whether the tunnel's servers are to get all queries, and not only those of some domains. */
static bool takes_all_queries(const struct dns_settings *settings)
{
	bool split = false;

	for (size_t i = 0; i < settings->domain_count; i++) {
		if (!strcmp(settings->domains[i], "~."))
			return settings->server_count;
		split |= settings->domains[i][0] == '~';
	}
	return !split && settings->server_count;
}

static int revert_resolved(const char *device)
{
	return run((const char *[]){ "resolvectl", "revert", device, NULL });
}

static int set_resolved(const char *device, const struct dns_settings *settings, bool replacing)
{
	const char *servers[DNS_MAX_SERVERS + 4] = { "resolvectl", "dns", device };
	const char *domains[DNS_MAX_DOMAINS + 5] = { "resolvectl", "domain", device };
	struct ip_text texts[DNS_MAX_SERVERS];
	int status = 0;

	for (size_t i = 0; i < settings->server_count; i++) {
		texts[i] = ip_text(&settings->servers[i]);
		servers[3 + i] = texts[i].s;
	}
	for (size_t i = 0; i < settings->domain_count; i++)
		domains[3 + i] = settings->domains[i];
	/* Without the routing domain "~.", the servers of other links would be asked too. */
	if (takes_all_queries(settings))
		domains[3 + settings->domain_count] = "~.";

	/* An empty argument clears the servers of the last call. */
	if (!settings->server_count)
		servers[3] = "";

	if (settings->server_count || replacing)
		status = run(servers);
	if (status && !replacing)
		return status;
	status = status ?: run(domains);
	if (status)
		revert_resolved(device);
	return status;
}

static struct record_name plain_record_name(const char *device)
{
	struct record_name name;

	snprintf(name.s, sizeof(name.s), "%.15s" RECORD_SUFFIX, device);
	return name;
}

/*
 * Debian's resolvconf and openresolv rank records by name, and put "tun" with a digit
 * before the LAN's. The record of any other device gets such a prefix.
 */
static struct record_name record_name(const char *device)
{
	struct record_name name;

	if (!strncmp(device, "tun", 3) && device[3] >= '0' && device[3] <= '9')
		return plain_record_name(device);
	snprintf(name.s, sizeof(name.s), RECORD_PREFIX "%.15s" RECORD_SUFFIX, device);
	return name;
}

static int delete_record(struct record_name name)
{
	return run((const char *[]){ "resolvconf", "-d", name.s, NULL });
}

static int set_resolvconf(const char *device, const struct dns_settings *settings)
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
	status = run_with((const char *[]){ "resolvconf", "-a", name.s, NULL }, record,
			  takes_all_queries(settings));
	close(record);
	if (status)
		delete_record(name);
	return status;
}

static bool has_record(struct record_name name)
{
	/* The record directories of Debian's resolvconf, and of openresolv before and from 3.17. */
	static const char *const dirs[] = { "interface", "interfaces", "keys" };
	char path[128];

	for (size_t i = 0; i < ARRAY_SIZE(dirs); i++) {
		snprintf(path, sizeof(path), "/run/resolvconf/%s/%s", dirs[i], name.s);
		if (!access(path, F_OK))
			return true;
	}
	return false;
}

/*
 * Only resolvconf can have a leftover, since systemd-resolved forgets a link's settings
 * with the link. Older versions of openvpnd used plain_record_name() for every device.
 */
bool dns_has_leftover(const char *device)
{
	/* The record may belong to a live device of the same name in another namespace. */
	return (has_record(record_name(device)) || has_record(plain_record_name(device))) &&
	       !resolvconf_is_elsewhere();
}

static enum dns_result resolvconf_result(const struct dns_settings *settings)
{
	enum resolv_conf_use use = resolv_conf_use(settings);

	if (!settings->server_count || use == RESOLV_CONF_TUNNEL || use == RESOLV_CONF_FORWARDER)
		return DNS_BY_RESOLVCONF;
	return use == RESOLV_CONF_LOCAL ? DNS_RESOLVCONF_LOCAL : DNS_RESOLVCONF_UNUSED;
}

static enum dns_result apply(const char *device, const struct dns_settings *settings,
			     bool replacing)
{
	enum resolved_location location = resolved_location();
	int resolved = NOT_FOUND, resolvconf = NOT_FOUND;

	if (location == RESOLVED_ELSEWHERE)
		return DNS_ELSEWHERE;
	if (location == RESOLVED_HERE)
		resolved = set_resolved(device, settings, replacing);
	set_in_resolved = !resolved;
	if (set_in_resolved) {
		enum resolv_conf_use use = resolv_conf_use(settings);

		if (use == RESOLV_CONF_STUB || use == RESOLV_CONF_TUNNEL)
			return DNS_BY_RESOLVED;
	}

	/*
	 * /etc/resolv.conf does not lead to systemd-resolved, so try resolvconf. Settings
	 * that systemd-resolved has taken stay, for programs that use nss-resolve.
	 */
	if (has_real_resolvconf()) {
		if (resolvconf_is_elsewhere())
			return set_in_resolved ? DNS_RESOLVED_UNUSED : DNS_RESOLVCONF_ELSEWHERE;
		resolvconf = set_resolvconf(device, settings);
	}
	set_in_resolvconf = !resolvconf;
	if (set_in_resolvconf)
		return resolvconf_result(settings);
	if (set_in_resolved)
		return DNS_RESOLVED_UNUSED;
	return resolved == NOT_FOUND && resolvconf == NOT_FOUND ? DNS_NO_PROGRAM :
								  DNS_FAILED;
}

/* New settings go over the old ones, so that no query reaches the host's servers in between. */
enum dns_result dns_set(const char *device, const struct dns_settings *settings)
{
	bool in_resolved = set_in_resolved, in_resolvconf = set_in_resolvconf;
	enum dns_result result = DNS_NONE;
	int status = 0;

	if (!settings_are_valid(settings))
		return DNS_FAILED;

	if (!in_resolvconf && dns_has_leftover(device) && has_record(record_name(device)))
		status |= delete_record(record_name(device));
	if (!in_resolvconf && dns_has_leftover(device))
		status |= delete_record(plain_record_name(device));

	set_in_resolved = false;
	set_in_resolvconf = false;
	if (settings->server_count || settings->domain_count)
		result = apply(device, settings, in_resolved);

	if (in_resolved && !set_in_resolved && if_nametoindex(device))
		status |= revert_resolved(device);
	if (in_resolvconf && !set_in_resolvconf)
		status |= delete_record(record_name(device));
	return result == DNS_NONE && status ? DNS_FAILED : result;
}

bool dns_report(enum dns_result result, bool restoring)
{
	switch (result) {
	case DNS_BY_RESOLVED:
		log_event("DNS is set through systemd-resolved");
		return true;
	case DNS_BY_RESOLVCONF:
		log_event("DNS is set through resolvconf");
		return true;
	case DNS_RESOLVED_UNUSED:
		log_warn("the tunnel's DNS settings are not used: systemd-resolved has them, but /etc/resolv.conf does not lead to it; link that file to /run/systemd/resolve/stub-resolv.conf, or set an 'up' script");
		return true;
	case DNS_RESOLVCONF_UNUSED:
		log_warn("the tunnel's DNS settings are not used: resolvconf has them, but /etc/resolv.conf names another server first; let resolvconf write that file, or set an 'up' script");
		return true;
	case DNS_RESOLVCONF_LOCAL:
		log_warn("DNS is set through resolvconf, but /etc/resolv.conf is not its file and names a local server; queries reach the tunnel's servers only if that one takes them from resolvconf");
		return true;
	case DNS_NO_PROGRAM:
		log_warn("the tunnel's DNS settings are not applied; start systemd-resolved or install resolvconf, or set an 'up' script");
		break;
	case DNS_ELSEWHERE:
		log_warn("the tunnel's DNS settings are not applied: systemd-resolved is in another network namespace, or /proc does not show that it is in ours; set an 'up' script");
		break;
	case DNS_RESOLVCONF_ELSEWHERE:
		log_warn("the tunnel's DNS settings are not applied: resolvconf serves another network namespace; set an 'up' script");
		break;
	case DNS_FAILED:
		log_warn("cannot %s the DNS settings: resolvectl or resolvconf failed",
			 restoring ? "restore" : "apply");
		break;
	case DNS_NONE:
		break;
	}
	return false;
}
