// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "common/text.h"
#include "common/textfile.h"
#include "credentials/expiry.h"
#include "main/reload.h"
#include "privsep/privsep.h"
#include "util/job.h"
#include "util/log.h"

struct problem {
	struct problem *prev, *next;
	bool fatal;
	char text[];
};

/* A worker may not log, and a config_report_fn has no argument to keep them in. */
static struct problem *problems;

static void note_problem(bool fatal, const char *text)
{
	struct problem *problem = malloc(sizeof(*problem) + strlen(text) + 1);

	if (!problem)
		return;
	problem->fatal = fatal;
	memcpy(problem->text, text, strlen(text) + 1);
	DL_APPEND(problems, problem);
}

void reload_discard(struct reload *reload)
{
	credentials_free(&reload->credentials);
	config_free(reload->config);
	reload->credentials = (struct credentials){};
	reload->config = NULL;
}

static void read_in_thread(void *arg)
{
	struct reload *reload = arg;

	textfile_set_opener(privsep_open);
	reload->config = config_parse_again(reload->argc, reload->argv, note_problem);
	textfile_set_opener(NULL);
	if (!reload->config)
		return;
	if (!credentials_unlock(&reload->credentials, reload->config,
				reload->key_password, note_problem)) {
		reload_discard(reload);
		return;
	}
	config_wipe_material(reload->config);
	expiry_warn_all(&reload->credentials, note_problem);
}

static void on_read(void *arg)
{
	struct problem *problem, *next;
	struct reload *reload = arg;

	DL_FOREACH_SAFE(problems, problem, next) {
		log_report(problem->fatal, problem->text);
		free(problem);
	}
	problems = NULL;
	reload->busy = false;
	reload->done(reload->arg);
}

void reload_start(struct reload *reload, uv_loop_t *loop)
{
	reload->busy = true;
	if (job_start(loop, read_in_thread, on_read, reload))
		return;
	log_error("out of memory");
	on_read(reload);
}

bool reload_is_possible(const struct config *running, const struct config *fresh)
{
	const struct {
		const char *option;
		bool same;
	} fixed[] = {
		{ "mode", running->is_server == fresh->is_server },
		{ "dev", text_equal(running->dev, fresh->dev) },
		{ "dco", running->dco == fresh->dco },
		{ "disable-dco", running->disable_dco == fresh->disable_dco },
		{ "user", text_equal(running->user, fresh->user) },
		{ "group", text_equal(running->group, fresh->group) },
		{ "chroot", text_equal(running->chroot, fresh->chroot) },
		{ "daemon", running->daemon == fresh->daemon },
		{ "nice", running->nice == fresh->nice },
		{ "writepid", text_equal(running->writepid, fresh->writepid) },
		{ "log", text_equal(running->log_path, fresh->log_path) },
		{ "syslog", running->syslog == fresh->syslog &&
			    text_equal(running->syslog_name, fresh->syslog_name) },
		{ "management", text_equal(running->management, fresh->management) &&
				running->management_port == fresh->management_port },
		{ "management-client-user", text_equal(running->management_client_user,
						       fresh->management_client_user) },
		{ "management-client-group", text_equal(running->management_client_group,
							fresh->management_client_group) },
		{ "metrics", text_equal(running->metrics_host, fresh->metrics_host) &&
			     running->metrics_port == fresh->metrics_port },
		{ "status", text_equal(running->status_path, fresh->status_path) },
	};
	bool possible = true;

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		if (fixed[i].same)
			continue;
		log_error("'%s' cannot change in a reload; restart the daemon instead",
			  fixed[i].option);
		possible = false;
	}
	return possible;
}
