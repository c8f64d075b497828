// SPDX-License-Identifier: MIT
/* Loads the OpenSSL providers that the config names. */
#include <openssl/err.h>
#include <openssl/provider.h>
#include <string.h>

#include "common/errmsg.h"
#include "common/lexer.h"
#include "common/macros.h"
#include "credentials/providers.h"

static OSSL_PROVIDER *loaded[LEXER_MAX_WORDS];
static size_t loaded_count;

static void unload_all(void)
{
	while (loaded_count)
		OSSL_PROVIDER_unload(loaded[--loaded_count]);
}

bool providers_load(const struct config *config, config_report_fn report)
{
	char names[CONFIG_MAX_LINE + 1], *rest = names;

	if (!config->providers)
		return true;
	snprintf(names, sizeof(names), "%s", config->providers);
	OPENSSL_atexit(unload_all);

	while (rest && loaded_count < ARRAY_SIZE(loaded)) {
		const char *name = strsep(&rest, " ");
		struct errmsg cause;

		loaded[loaded_count] = OSSL_PROVIDER_try_load(NULL, name, 1);
		if (!loaded[loaded_count]) {
			ERR_clear_error();
			errmsg_set(&cause, "providers: OpenSSL cannot load '%.60s'; install it, or remove its name",
				   name);
			config_report_cause(config, report, cause.text);
			return false;
		}
		loaded_count++;
	}
	return true;
}
