// SPDX-License-Identifier: MIT
/* Options, batches, and how a command's outcome is reported. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/version.h"

#include "core/jsonout.h"
#include "core/text.h"
#include "device/netns.h"
#include "parse.h"

#define EXIT_USAGE	2
#define MAX_LINE_WORDS	128
/* Room for the longest control packet in hexadecimal. */
#define MAX_LINE_LEN	16384

struct invocation {
	struct ctl ctl;
	const char *netns;
	const char *batch;
	bool force;
	bool help;
	bool version;
	char *const *words;
	const struct command *command;	/* once it is known */
	const char *file;		/* the batch that this is a line of */
	unsigned long line;
};

static bool color_by_default(void)
{
	const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(no_color && *no_color) &&
	       !(term && !strcmp(term, "dumb"));
}

static int set_color(struct ctl *ctl, const char *when)
{
	if (!strcmp(when, "auto"))
		ctl->color = color_by_default();
	else if (!strcmp(when, "always") || !strcmp(when, "never"))
		ctl->color = !strcmp(when, "always");
	else
		return ctl_usage(ctl,
				 "--color must be auto|always|never, not '%s'",
				 when);
	return 0;
}

/* Other tools would take "--days 30" or "--days=30" where this one takes "days 30". */
static int fail_unknown_option(struct ctl *ctl, const char *option, const char *next)
{
	const char *name = option + strspn(option, "-");
	size_t len = strcspn(name, "=");

	for (const struct param *param = ctl_params; param < ctl_params + PARAM_COUNT; param++)
		if (param->keyword && strlen(param->keyword) == len &&
		    !strncmp(param->keyword, name, len))
			return ctl_usage(ctl, "unknown option '%s'; a setting has no dashes, so write '%s %s'",
					 option, param->keyword,
					 name[len] ? name + len + 1 : next ?: param->syntax);
	return ctl_usage(ctl, "unknown option '%s'", option);
}

/* Reads on after an error, so that a later --json applies to the error message. */
static int parse_options(struct invocation *call, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "netns", required_argument, NULL, 'n' },
		{ "color", required_argument, NULL, 'c' },
		{ "batch", required_argument, NULL, 'b' },
		{ "force", no_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ }
	};
	struct ctl *ctl = &call->ctl;
	int argc = 0, option, err = 0;

	while (argv[argc])
		argc++;

	optind = 0;
	while ((option = getopt_long(argc, argv, ":jn:b:fhV", options, NULL)) != -1) {
		if (option == 'j')
			ctl->json = true;
		else if (option == 'n')
			call->netns = optarg;
		else if (option == 'b')
			call->batch = optarg;
		else if (option == 'f')
			call->force = true;
		else if (option == 'h')
			call->help = true;
		else if (option == 'V')
			call->version = true;
		else if (err)
			continue;
		else if (option == 'c')
			err = set_color(ctl, optarg);
		else if (option == ':')
			err = ctl_usage(ctl, "%s needs a value",
					argv[optind - 1]);
		else if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
			err = ctl_usage(ctl, "unknown option '-%c'", optopt);
		else
			err = fail_unknown_option(ctl, argv[optind - 1], argv[optind]);
	}
	call->words = argv + optind;
	return err;
}

static int print_version(struct ctl *ctl)
{
	json_object *outcome;

	if (!ctl->json) {
		puts("ovpnctl " OPENVPND_VERSION);
		return 0;
	}
	outcome = jsonout_outcome(true);
	ovpn_json_string(outcome, "version", OPENVPND_VERSION);
	jsonout_print_line(ctl, outcome);
	return 0;
}

static int run_command(struct invocation *call)
{
	static char *const default_words[] = { "show", NULL };
	char *const *words = call->words;
	struct ctl *ctl = &call->ctl;
	struct args args;

	if (call->version)
		return print_version(ctl);
	if (words[0] && !strcmp(words[0], "help"))
		return cmd_help(ctl, words + 1);
	if (call->help)
		return cmd_help(ctl, words);
	if (!words[0])
		words = default_words;
	if (!strcmp(words[0], "complete"))
		return cmd_complete(ctl, words + 1);

	call->command = command_find(words);
	if (call->command)
		return args_parse(ctl, call->command,
				  command_skip_name(call->command, words), &args) ?:
		       call->command->run(ctl, &args);

	if (!command_group_exists(words[0]))
		return ctl_usage(ctl, "unknown command '%s'", words[0]);
	if (!words[1] || !strcmp(words[1], "help"))
		return words[1] ? cmd_help(ctl, words) :
		       ctl_usage(ctl, "'%s' needs a subcommand", words[0]);
	return ctl_usage(ctl, "unknown command '%s %s'", words[0], words[1]);
}

static void print_failure(struct invocation *call, int err)
{
	const char *name = err == CTL_USAGE ? NULL : strerrorname_np(-err);
	const struct command *command = call->command;
	struct ctl *ctl = &call->ctl;
	json_object *outcome;

	fputs("ovpnctl: ", stderr);
	if (call->file)
		fprintf(stderr, "%s:%lu: ", call->file, call->line);
	fputs(ctl->error, stderr);
	if (err != CTL_USAGE)
		fprintf(stderr, " (%s)\n", name ?: "unknown errno");
	else if (command)
		fprintf(stderr, "; see 'ovpnctl help %s%s%s'\n", command->group,
			command->verb ? " " : "", command->verb ?: "");
	else
		fputs("; see 'ovpnctl help'\n", stderr);

	if (ctl->json) {
		outcome = jsonout_outcome(false);
		ovpn_json_string(outcome, "error", ctl->error);
		ovpn_json_string(outcome, "errno", name);
		jsonout_print_line(ctl, outcome);
	}
}

/* Ends a command with its result @err, and returns its exit status. */
static int finish_command(struct invocation *call, int err)
{
	struct ctl *ctl = &call->ctl;

	ctl_close(ctl);
	if (!err && ctl->json && !ctl->printed)
		jsonout_print_line(ctl, jsonout_outcome(true));
	if ((fflush(stdout) || ferror(stdout)) && !err) {
		ctl->action[0] = '\0';
		err = ctl_fail_errno(ctl, "standard output");
	}

	if (err && err != CTL_REPORTED)
		print_failure(call, err);
	fflush(stdout);
	if (!err)
		return EXIT_SUCCESS;
	return err == CTL_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static int enter_and_run(struct invocation *call)
{
	int err = call->netns ? netns_enter(&call->ctl, call->netns) : 0;

	return err ?: run_command(call);
}

/*
 * Returns 1 for a line, 0 at the end, or a failure that ends the batch. Lines
 * end in LF, CRLF or CR. Looking ahead would stall a pipe, hence @after_cr.
 */
static int read_line(struct ctl *ctl, FILE *file, char *line, bool *after_cr)
{
	int c = getc(file);
	size_t len = 0;

	if (*after_cr && c == '\n')
		c = getc(file);
	for (; c != EOF && c != '\n' && c != '\r'; c = getc(file)) {
		if (!c)
			return ctl_fail(ctl, -EINVAL,
					"this is not text; save it as UTF-8");
		if (len == MAX_LINE_LEN)
			return ctl_fail(ctl, -EMSGSIZE,
					"a line has at most %d bytes",
					MAX_LINE_LEN);
		line[len++] = (char)c;
	}
	line[len] = '\0';
	*after_cr = c == '\r';
	if (ferror(file))
		return ctl_fail_errno(ctl, "read");
	return len || c != EOF;
}

static int run_line(struct invocation *call, char *line)
{
	char *argv[MAX_LINE_WORDS + 2] = { "ovpnctl" };
	struct ctl *ctl = &call->ctl;
	int err = args_split(ctl, text_skip_bom(line), argv + 1,
			     MAX_LINE_WORDS + 1);

	if (!err && !argv[1])
		return EXIT_SUCCESS;
	if (!err)
		err = parse_options(call, argv);
	if (!err && call->batch)
		err = ctl_usage(ctl, "a batch cannot run another");
	return finish_command(call, err ?: enter_and_run(call));
}

/* Each line starts in the namespace @home_netns, with the batch's own options. */
static int run_lines(const struct invocation *batch, FILE *file, int home_netns)
{
	static char line[MAX_LINE_LEN + 1];
	int status = EXIT_SUCCESS;
	bool after_cr = false;

	for (unsigned long number = 1; !status || batch->force; number++) {
		struct invocation call = {
			.ctl = batch->ctl,
			.file = file == stdin ? "standard input" : batch->batch,
			.line = number,
		};
		int got = read_line(&call.ctl, file, line, &after_cr);
		int line_status;

		if (got <= 0)
			return got ? finish_command(&call, got) : status;

		line_status = run_line(&call, line);
		status = status ?: line_status;
		if (!netns_is_current(home_netns) && setns(home_netns, CLONE_NEWNET))
			return finish_command(&call,
					      ctl_fail_errno(&call.ctl, "leaving the namespace"));
	}
	return status;
}

static int run_batch(struct invocation *call)
{
	struct ctl *ctl = &call->ctl;
	int home_netns, status;
	FILE *file;

	if (call->words[0])
		return finish_command(call,
				      ctl_usage(ctl, "--batch takes no command"));

	home_netns = call->netns ? netns_enter(ctl, call->netns) : 0;
	if (!home_netns)
		home_netns = netns_open_current(ctl);
	if (home_netns < 0)
		return finish_command(call, home_netns);

	ctl->stdin_is_batch = !strcmp(call->batch, "-");
	file = ctl->stdin_is_batch ? stdin : fopen(call->batch, "re");
	if (file) {
		status = run_lines(call, file, home_netns);
		fclose(file);
	} else {
		status = finish_command(call, ctl_fail_errno(ctl, call->batch));
	}
	close(home_netns);
	return status;
}

/* With descriptor 2 closed, a key file could get that number and be sent error messages. */
static bool fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	struct invocation call = { .ctl.color = color_by_default() };
	int err;

	if (!argc || !fill_standard_descriptors())
		return EXIT_FAILURE;
	setvbuf(stderr, NULL, _IOLBF, 0);

	err = parse_options(&call, argv);
	if (!err && call.batch && !call.help && !call.version)
		return run_batch(&call);
	return finish_command(&call, err ?: enter_and_run(&call));
}
