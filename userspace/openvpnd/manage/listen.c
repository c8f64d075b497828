// SPDX-License-Identifier: MIT
/* Opens the TCP and Unix sockets of the management interface, the metrics and ovpnctl. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/ip.h"
#include "manage/listen.h"
#include "util/log.h"

int listen_at(const struct sockaddr *address, socklen_t len)
{
	int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, err;

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	if (!bind(fd, address, len) && !listen(fd, SOMAXCONN))
		return fd;
	err = errno;
	close(fd);
	errno = err;
	return -1;
}

/* Tools that are given "localhost" connect to 127.0.0.1. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
	for (const struct addrinfo *each = found; each; each = each->ai_next)
		if (each->ai_family == AF_INET)
			return each;
	return found;
}

int listen_tcp(const char *what, const char *host, unsigned int port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	union ovpn_endpoint address;
	socklen_t len = sizeof(address);
	struct addrinfo *found;
	int fd, err;

	err = getaddrinfo(host, NULL, &hints, &found);
	if (err) {
		log_error("cannot offer %s on '%s': %s", what, host, gai_strerror(err));
		return -1;
	}
	address = endpoint_from_sockaddr(prefer_ipv4(found)->ai_addr);
	freeaddrinfo(found);
	endpoint_set_port(&address, port);

	fd = listen_at(&address.sa, len);
	if (fd < 0) {
		log_error("cannot offer %s on %s: %m", what, endpoint_text(&address).s);
		return -1;
	}
	getsockname(fd, &address.sa, &len);
	log_event("offering %s on %s", what, endpoint_text(&address).s);
	return fd;
}

/*
 * The probe is a datagram socket, so a program that still listens sees no
 * connection: connect() fails with EPROTOTYPE instead of ECONNREFUSED.
 */
static bool is_dead_socket(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct stat file;
	bool dead;

	if (probe < 0)
		return false;
	dead = !lstat(address->sun_path, &file) && S_ISSOCK(file.st_mode) &&
	       connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
	       errno == ECONNREFUSED;
	close(probe);
	return dead;
}

int listen_path(const char *what, const char *path, mode_t mode)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	mode_t mask;
	int fd;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (is_dead_socket(&address))
		unlink(path);
	mask = umask(~mode & 0777);
	fd = listen_at((struct sockaddr *)&address, sizeof(address));
	umask(mask);

	if (fd >= 0)
		log_event("offering %s at '%s'", what, path);
	else if (errno == EADDRINUSE)
		log_error("cannot offer %s at '%s': another program listens there, or it is not a socket",
			  what, path);
	else
		log_error("cannot offer %s at '%s': %m", what, path);
	return fd;
}
