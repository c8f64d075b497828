/* SPDX-License-Identifier: MIT */
/* Someone's OpenVPN config or profile, as a list of options whose meaning is not checked. */
#ifndef OVPNCTL_PKI_CONFIG_FILE_H
#define OVPNCTL_PKI_CONFIG_FILE_H

#include "common/lexer.h"

#include "pki/server_dir.h"

struct config_option {
	struct config_option *prev, *next;
	const char *name;	/* empty for a comment or a blank line */
	struct words words;
	char *source;		/* its whole lines */
	char *block;		/* what is between its tags, or NULL */
	bool included;		/* it is from a file that a `config` line names */
	char line[];		/* holds @words */
};

struct config_file {
	const char *path;
	struct file_path base;	/* where relative paths start: beside the file, or at its `cd` */
	struct config_option *options;
};

/* Call config_file_free() after a failure too. */
int config_file_read(struct ctl *ctl, const char *path, struct config_file *file);
void config_file_free(struct config_file *file);

/* The last option of that name, which is the one that counts, or NULL. */
const struct config_option *config_file_find(const struct config_file *file, const char *name);
/* The text of @option's block, or of the file that it names. Free it with textfile_free(). */
int config_file_load(struct ctl *ctl, const struct config_file *file,
		     const struct config_option *option, char **text);

#endif /* OVPNCTL_PKI_CONFIG_FILE_H */
