// SPDX-License-Identifier: MIT
/* Parses the options, then runs the daemon or a one-off action such as --genkey. */
#include <errno.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/textfile.h"
#include "config/plane.h"
#include "credentials/expiry.h"
#include "credentials/pkcs11.h"
#include "credentials/providers.h"
#include "main/process.h"
#include "manage/status.h"
#include "plugin/supervisor.h"
#include "privsep/privsep.h"
#include "runtime/service.h"
#include "util/log.h"
#include "util/path.h"

static void report_to_stderr(bool fatal, const char *text)
{
	fprintf(stderr, "openvpnd: %s%s\n", fatal ? "" : "warning: ", text);
}

/* Lets the root helper open the file again for a reload, after "cd", "chroot" and "user". */
static int open_and_allow(const char *path)
{
	privsep_allow_input(path);
	return privsep_open(path);
}

static void check_keys(const struct config *config, config_report_fn report)
{
	struct credentials scratch = {};

	if (providers_load(config, report))
		credentials_load(&scratch, config, report);
	credentials_free(&scratch);
}

static bool open_log(const struct config *config)
{
	int err = log_open(config->verb, config->log_path, config->log_append);

	if (err) {
		log_error("cannot open the log '%s': %s", config->log_path,
			  path_strerror(err));
		return false;
	}
	if (config->syslog)
		log_use_syslog(config->syslog_name ?: "openvpnd");
	log_set_style(config->verb, config->mute, !config->suppress_timestamps);
	return true;
}

static bool run(struct process *process)
{
	const struct config *config = process->initial_config;
	enum service_start start;

	log_set_errors_to_stderr(config->errors_to_stderr);
	if (!privileges_prepare(&process->daemon.privileges, config) || !open_log(config))
		return false;

	start = service_begin(config);
	if (start == SERVICE_RUN) {
		log_capture_output();
		expiry_warn_all(&process->daemon.credentials, log_report);
		return process_run(process);
	}
	if (start == SERVICE_FAILED && (config->log_path || config->syslog))
		fprintf(stderr, "openvpnd: failed to start; see %s\n",
			config->log_path ?: "the system log");
	return start == SERVICE_STARTED;
}

static bool run_action(struct process *process, struct config *config)
{
	if (config->help) {
		config_print_help(stdout);
		return true;
	}
	if (config->version) {
		/* Tools that run "openvpn" choose their options by the first line. */
		if (!strcmp(program_invocation_short_name, "openvpn"))
			puts(STATUS_RELEASE);
		printf("openvpnd %s\n%s\n", OPENVPND_VERSION,
		       OpenSSL_version(OPENSSL_VERSION));
		return true;
	}
	if (config->pkcs11.show_ids)
		return pkcs11_show_ids(config, report_to_stderr);
	if (config->genkey)
		return credentials_generate(config, report_to_stderr);

	process->daemon.config = config;
	if (!providers_load(config, report_to_stderr))
		return false;
	if (config->check && !pkcs11_check(config, report_to_stderr))
		return false;
	if ((config->check || !credentials_need_password(config)) &&
	    !credentials_load(&process->daemon.credentials, config, report_to_stderr))
		return false;
	if (!config->check)
		return run(process);
	expiry_warn_all(&process->daemon.credentials, report_to_stderr);
	config_print_plane(config, stdout);
	puts("The configuration is valid.");
	return true;
}

int main(int argc, char **argv)
{
	struct process process = { .reload = { .argc = argc - 1, .argv = argv + 1 } };
	int status;
	bool ok;

	if (argc && !strcmp(argv[0], PLUGIN_SUPERVISOR_NAME))
		return plugin_supervise();
	if (argc < 2) {
		report_to_stderr(true, "no options are given; try 'openvpnd --config FILE' or 'openvpnd --help'");
		return EXIT_FAILURE;
	}
	textfile_set_opener(open_and_allow);
	process.initial_config = config_parse(argc - 1, argv + 1, report_to_stderr, check_keys);
	textfile_set_opener(NULL);
	ok = process.initial_config && run_action(&process, process.initial_config);
	status = ok ? EXIT_SUCCESS : process_failure_status(&process);

	credentials_free(&process.daemon.credentials);
	textfile_free(process.reload.key_password);
	config_free(process.reloaded_config);
	config_free(process.initial_config);

	/* exit() would wait for a name look-up that is stuck in a thread. */
	if (process.daemon.loop && uv_loop_close(process.daemon.loop))
		_exit(status);
	return status;
}
