// SPDX-License-Identifier: MIT
/* Parses the config again off the event loop, and finds changes that need a restart. */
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

struct saved_report {
	struct saved_report *prev, *next;
	bool fatal;
	char text[];
};

/*
 * A worker thread must not log, so its errors and warnings wait here for the event loop.
 * The list is static because config_report_fn has no context argument.
 */
static struct saved_report *saved_reports;

static void save_report(bool fatal, const char *text)
{
	struct saved_report *report = malloc(sizeof(*report) + strlen(text) + 1);

	if (!report)
		return;
	report->fatal = fatal;
	memcpy(report->text, text, strlen(text) + 1);
	DL_APPEND(saved_reports, report);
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
	reload->config = config_parse_again(reload->argc, reload->argv, save_report);
	textfile_set_opener(NULL);
	if (!reload->config)
		return;
	if (!credentials_load_with(&reload->credentials, reload->config, reload->key_password,
				   reload->external_cert, save_report)) {
		reload_discard(reload);
		return;
	}
	config_wipe_material(reload->config);
	expiry_warn_all(&reload->credentials, save_report);
}

static void on_read(void *arg)
{
	struct saved_report *report, *next;
	struct reload *reload = arg;

	DL_FOREACH_SAFE(saved_reports, report, next) {
		log_report(report->fatal, report->text);
		free(report);
	}
	saved_reports = NULL;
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

static bool same_pkcs11(const struct pkcs11_options *a, const struct pkcs11_options *b)
{
	for (size_t i = 0; i < PKCS11_MAX_PROVIDERS; i++)
		if (!text_equal(a->providers[i], b->providers[i]) ||
		    a->cert_private[i] != b->cert_private[i] ||
		    a->protected_authentication[i] != b->protected_authentication[i] ||
		    a->private_mode[i] != b->private_mode[i])
			return false;
	return text_equal(a->id, b->id) && a->id_management == b->id_management &&
	       a->has_pin_cache == b->has_pin_cache && a->pin_cache == b->pin_cache;
}

bool reload_is_possible(const struct config *running, const struct config *new_config)
{
	const struct {
		const char *option;
		bool same;
	} fixed[] = {
		{ "mode", running->is_server == new_config->is_server },
		{ "dev", text_equal(running->dev, new_config->dev) },
		{ "dco", running->dco == new_config->dco },
		{ "disable-dco", running->disable_dco == new_config->disable_dco },
		{ "user", text_equal(running->user, new_config->user) },
		{ "group", text_equal(running->group, new_config->group) },
		{ "chroot", text_equal(running->chroot, new_config->chroot) },
		{ "plugin", config_has_same_plugins(running, new_config) },
		{ "daemon", running->daemon == new_config->daemon },
		{ "nice", running->nice == new_config->nice },
		{ "mlock", running->mlock == new_config->mlock },
		{ "providers", text_equal(running->providers, new_config->providers) },
		{ "pkcs11-*", same_pkcs11(&running->pkcs11, &new_config->pkcs11) },
		{ "management-external-key", !running->management_external_key ==
					     !new_config->management_external_key },
		{ "management-external-cert", text_equal(running->management_external_cert,
							 new_config->management_external_cert) },
		{ "writepid", text_equal(running->writepid, new_config->writepid) },
		{ "log", text_equal(running->log_path, new_config->log_path) },
		{ "syslog", running->syslog == new_config->syslog &&
			    text_equal(running->syslog_name, new_config->syslog_name) },
		{ "management", text_equal(running->management, new_config->management) &&
				running->management_port == new_config->management_port },
		{ "management-client-user", text_equal(running->management_client_user,
						       new_config->management_client_user) },
		{ "management-client-group", text_equal(running->management_client_group,
							new_config->management_client_group) },
		{ "metrics", text_equal(running->metrics_host, new_config->metrics_host) &&
			     running->metrics_port == new_config->metrics_port },
		{ "status", text_equal(running->status_path, new_config->status_path) },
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
