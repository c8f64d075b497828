// SPDX-License-Identifier: MIT
/* Fuzzes the commands of one management client, on a server without VPN clients. */
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "manage/mgmt.h"
#include "server/server.h"
#include "targets.h"
#include "util/log.h"

/* Few enough for the socket's buffer. */
#define MAX_INPUT_BYTES (4 * STREAM_MAX_LINE)

static bool no_counters(struct dataplane *plane __always_unused,
			struct ovpn_device_info *info __always_unused)
{
	return false;
}

/* Returns whether any command succeeded. */
static bool send_commands(uv_loop_t *loop, const struct sockaddr_un *address,
			  const uint8_t *data, size_t len)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	bool succeeded = false;
	char answer[1 << 16];
	ssize_t got;

	fuzz_check(fd >= 0 && !connect(fd, (const struct sockaddr *)address, sizeof(*address)));
	fuzz_check(write(fd, data, len) == (ssize_t)len && !shutdown(fd, SHUT_WR));
	do {
		uv_run(loop, UV_RUN_NOWAIT);
		got = recv(fd, answer, sizeof(answer), MSG_DONTWAIT);
		succeeded |= got > 0 && memmem(answer, got, "\nSUCCESS: ", strlen("\nSUCCESS: "));
	} while (got > 0 || (got < 0 && errno == EAGAIN));
	close(fd);
	return succeeded;
}

/* The command "signal" must not end the fuzzer. Calling it again undoes this. */
static void swap_handlers(struct sigaction *handlers)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2 };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct sigaction next = handlers[signals[i]];

		sigaction(signals[i], &next, &handlers[signals[i]]);
	}
}

bool fuzz_management(const uint8_t *data, size_t len)
{
	static const struct dataplane_ops ops = { .device_info = no_counters };
	const struct role role = { .client_list = server_role.client_list };
	static struct server server;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char dir[] = "/tmp/ovpn-fuzz.XXXXXX";
	struct sigaction handlers[NSIG];
	struct mgmt mgmt = {};
	bool succeeded;
	uv_loop_t loop;
	struct daemon daemon = {
		.loop = &loop,
		.config = &(struct config){
			.management = address.sun_path,
			.management_unix = true,
		},
		.dataplane = &(struct dataplane){ .ops = &ops, .name = "tun" },
		.role = &role,
		.role_state = &server,
	};

	for (size_t i = 0; i < NSIG; i++)
		handlers[i] = (struct sigaction){ .sa_handler = SIG_IGN };
	fuzz_check(mkdtemp(dir) && !uv_loop_init(&loop));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", dir);
	log_set_style(0, 0, false);
	fuzz_check(mgmt_open(&mgmt, &daemon));

	swap_handlers(handlers);
	succeeded = send_commands(&loop, &address, data, MIN(len, MAX_INPUT_BYTES));
	swap_handlers(handlers);

	mgmt_close(&mgmt);
	uv_run(&loop, UV_RUN_DEFAULT);
	fuzz_check(!uv_loop_close(&loop) && !rmdir(dir));
	return succeeded;
}
