// SPDX-License-Identifier: MIT
/* The commands `key generate`, `key install`, `key swap` and `key del`. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/io.h"
#include "libovpn/names.h"

#include "core/newfile.h"
#include "device/commands.h"
#include "device/keyfile.h"
#include "device/peer.h"

/* Where a key is being installed from. */
struct source {
	const char *name;
	int fd;
	bool wipe;	/* a regular file, locked and open for writing */
};

/* Returns the descriptor. */
static int create_key_file(struct ctl *ctl, const char *path)
{
	int fd;

	if (is_stdio(path)) {
		if (isatty(STDOUT_FILENO))
			return ctl_fail(ctl, -ENOTTY, "keys are not shown on a terminal; name a file");
		/* The key is the whole of the output. */
		ctl->printed = true;
		fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else {
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  MODE_SECRET);
	}

	if (fd < 0 && errno == EEXIST)
		return newfile_exists(ctl, path);
	return fd < 0 ? ctl_fail_errno(ctl, path) : fd;
}

static int write_key_file(struct ctl *ctl, const char *path, int fd,
			  const struct keyfile *key)
{
	char text[KEYFILE_MAX_SIZE];
	bool failed = io_write_all(fd, text, keyfile_format(key, text));

	explicit_bzero(text, sizeof(text));
	if (failed ||
	    (!is_stdio(path) && (fchmod(fd, MODE_SECRET) || fsync(fd))))
		return ctl_fail_errno(ctl, is_stdio(path) ? "standard output" :
							    path);
	return 0;
}

static int write_pair(struct ctl *ctl, const struct args *args,
		      const char *const *paths, const int *fds)
{
	struct keyfile key = { .epoch = args->of[P_FORMAT].number == FORMAT_EPOCH };
	struct keyfile_dir dirs[2];
	int err = 0;

	ovpn_cipher_by_name(args->of[P_CIPHER].text ?: "AES-256-GCM",
			    &key.cipher, &key.key_len);
	if (getrandom(dirs, sizeof(dirs), 0) != sizeof(dirs))
		return ctl_fail_errno(ctl, "getrandom");

	for (int end = 0; !err && end < 2; end++) {
		key.encrypt = dirs[end];
		key.decrypt = dirs[!end];
		err = write_key_file(ctl, paths[end], fds[end], &key);
	}
	explicit_bzero(&key, sizeof(key));
	explicit_bzero(dirs, sizeof(dirs));
	return err;
}

int cmd_key_generate(struct ctl *ctl, const struct args *args)
{
	const char *const paths[2] = { args->of[P_FILE1].text,
				       args->of[P_FILE2].text };
	sigset_t signals = block_signals();
	int fds[2] = { -1, -1 }, err = 0;

	ctl_set_action(ctl, "generate keys");
	for (int end = 0; !err && end < 2; end++) {
		fds[end] = create_key_file(ctl, paths[end]);
		err = fds[end] < 0 ? fds[end] : 0;
	}
	if (!err)
		err = write_pair(ctl, args, paths, fds);

	for (int end = 0; end < 2 && fds[end] >= 0; end++) {
		close(fds[end]);
		if (err && !is_stdio(paths[end]))
			unlink(paths[end]);
	}
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return err;
}

/* Opening for writing proves, before the key is used, that it can be wiped. */
static int open_source(struct ctl *ctl, const char *path, struct source *source)
{
	struct stat file;

	if (is_stdio(path)) {
		source->name = "standard input";
		if (isatty(STDIN_FILENO))
			return ctl_fail(ctl, -ENOTTY, "keys are not typed at a terminal; use a file or a pipe");
		source->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
		return source->fd < 0 ? ctl_fail_errno(ctl, source->name) :
					ctl_claim_stdin(ctl);
	}

	source->name = path;
	if (stat(path, &file) && errno == ENOENT)
		return ctl_fail(ctl, -ENOENT, "%s does not exist; installing a key file removes it",
				path);
	source->wipe = !stat(path, &file) && S_ISREG(file.st_mode);
	source->fd =
		open(path, (source->wipe ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	if (source->fd < 0 && source->wipe)
		return ctl_fail(ctl, -errno, "%s must be readable and writable, to be wiped after use: %m",
				path);

	/* Of two commands with one file, the second finds it empty. */
	if (source->fd < 0 || (source->wipe && flock(source->fd, LOCK_EX)))
		return ctl_fail_errno(ctl, path);
	return 0;
}

/* Wiping also reaches the file's other names, which unlinking would not. */
static int wipe_source(struct ctl *ctl, const struct source *source, size_t len)
{
	static const char zeros[KEYFILE_MAX_SIZE];
	char *real_path;

	if (lseek(source->fd, 0, SEEK_SET) ||
	    io_write_all(source->fd, zeros, len) || fsync(source->fd) ||
	    ftruncate(source->fd, 0)) {
		ctl_set_action(ctl, "wipe %s", source->name);
		return ctl_fail(ctl, -errno, "%m; the key is installed, so destroy the file yourself");
	}

	/* The name may be a link that is not ours to remove, like /dev/stdin. */
	real_path = realpath(source->name, NULL);
	if (real_path && unlink(real_path))
		fprintf(stderr,
			"ovpnctl: warning: %s is wiped, but not removed: %m\n",
			source->name);
	free(real_path);
	return 0;
}

static int install(struct ctl *ctl, const struct args *args,
		   const struct keyfile *key)
{
	struct ovpn_key_config config = {
		.slot = args->of[P_SLOT].number,
		.key_id = args->of[P_KEY_ID].number,
		.cipher = key->cipher,
		.key_len = key->key_len,
		.epoch = key->epoch,
		.encrypt = { key->encrypt.key, key->encrypt.nonce_tail },
		.decrypt = { key->decrypt.key, key->decrypt.nonce_tail },
		.packet_limit = args->of[P_PACKET_LIMIT].number,
		.block_limit = args->of[P_BLOCK_LIMIT].number,
	};

	return ctl_genl_result(ctl,
			       ovpn_key_new(ctl->genl, &ctl->link.dev,
					    args->of[P_PEER].number, &config));
}

static int install_from(struct ctl *ctl, const struct args *args,
			const struct source *source)
{
	char text[KEYFILE_MAX_SIZE + 1];
	struct keyfile key;
	sigset_t signals;
	int len, err;

	len = ctl_read_all(ctl, source->fd, source->name, text,
			   KEYFILE_MAX_SIZE);
	signals = block_signals();
	err = len < 0 ? len : keyfile_parse(ctl, source->name, text, len, &key);
	if (!err)
		err = peer_begin(ctl, args, "install a key for") ?: install(ctl, args, &key);
	if (!err && source->wipe)
		err = wipe_source(ctl, source, len);

	explicit_bzero(text, sizeof(text));
	explicit_bzero(&key, sizeof(key));
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return err;
}

int cmd_key_install(struct ctl *ctl, const struct args *args)
{
	struct source source = { .fd = -1 };
	int err;

	err = open_source(ctl, args->of[P_KEY_FILE].text, &source) ?:
	      install_from(ctl, args, &source);
	if (source.fd >= 0)
		close(source.fd);
	return err;
}

int cmd_key_swap(struct ctl *ctl, const struct args *args)
{
	return peer_request(ctl, args, "swap the keys of", ovpn_key_swap);
}

int cmd_key_del(struct ctl *ctl, const struct args *args)
{
	return peer_begin(ctl, args, "delete a key of") ?:
	       ctl_genl_result(ctl, ovpn_key_del(ctl->genl, &ctl->link.dev,
						 args->of[P_PEER].number,
						 args->of[P_WHICH_SLOT].number));
}
