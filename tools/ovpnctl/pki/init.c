// SPDX-License-Identifier: MIT
/* The command `init`, which makes a server's CA, keys and config. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/genkey.h"
#include "common/ip.h"

#include "core/jsonout.h"
#include "pki/commands.h"
#include "pki/gateway.h"
#include "pki/servers.h"

#define DEFAULT_PORT		1194
#define DEFAULT_NETWORK		"10.8.0.0/24"
/* Leaves room for IPv6, UDP and an epoch record's 28 bytes on a PPPoE link. */
#define TUN_MTU			1400
#define DAEMON_USER		"nobody"

/* What the new server takes on this host, and what it gives its clients. */
struct plan {
	struct server_config server;
	struct gateway gateway;
};

static bool is_tcp(const struct args *args)
{
	return args->of[P_PROTO].number == TRANSPORT_TCP;
}

static unsigned int port_of(const struct args *args)
{
	return args->of[P_PORT].number ?: DEFAULT_PORT;
}

static int make_plan(struct ctl *ctl, const struct args *args, struct plan *plan)
{
	const struct value *v4 = &args->of[P_NETWORK], *v6 = &args->of[P_NETWORK6];

	plan->server = (struct server_config){
		.ports = { { is_tcp(args), .number = port_of(args) } },
		.port_count = 1,
		.networks = { { v4->ip, v4->number }, { v6->ip, v6->number } },
	};
	if (!v4->text)
		ip_prefix_parse(DEFAULT_NETWORK, &plan->server.networks[0]);
	return gateway_parse(ctl, args, plan->server.networks, &plan->gateway);
}

/* A host name may have, or get, an IPv6 address. An IPv6 socket accepts IPv4 as well. */
static bool listens_on_ipv6(const struct args *args)
{
	struct ovpn_ip ip;
	int fd;

	if (ip_parse(args->of[P_HOST].text, AF_INET, &ip))
		return false;
	fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return fd >= 0 && !close(fd);
}

static bool print_file_option(BIO *text, const char *option,
			      const struct server_dir *dir, const char *file)
{
	return server_dir_print_path(text, option, server_dir_path(dir, "%s", file).s);
}

/*
 * The socket is directly in /run, because the units' directory there is missing when the
 * server is started by hand. Servers in other directories may share a name, so each has
 * its socket beside its keys, unless that path is too long for a socket.
 */
static struct file_path management_path(const struct args *args, const struct server_dir *dir)
{
	struct file_path path = server_dir_path(dir, SERVER_DIR_SOCKET);

	if (!args_has(args, P_DIR))
		snprintf(path.s, sizeof(path.s), "/run/openvpnd-%s.sock", dir->name);
	else if (strlen(path.s) >= sizeof(((struct sockaddr_un *)0)->sun_path))
		snprintf(path.s, sizeof(path.s), "/run/openvpnd-%s-%08lx.sock", dir->name,
			 OPENSSL_LH_strhash(dir->path) & UINT32_MAX);
	return path;
}

/* Stock OpenVPN lets every user open the socket, unless the config names one. */
static bool print_management(BIO *text, const struct args *args, const struct server_dir *dir)
{
	return BIO_puts(text, "\nmanagement ") > 0 &&
	       server_dir_print_quoted(text, management_path(args, dir).s) &&
	       BIO_puts(text, " unix\nmanagement-client-user root\n") > 0;
}

static bool print_networks(BIO *text, const struct ip_prefix networks[2])
{
	struct ovpn_ip mask = ip_netmask(networks[0].len);

	return BIO_printf(text, "server %s %s\n", ip_text(&networks[0].ip).s,
			  ip_text(&mask).s) > 0 &&
	       (!networks[1].ip.family ||
		BIO_printf(text, "server-ipv6 %s\n", ip_prefix_text(&networks[1]).s) > 0);
}

/* DAEMON_USER's group is nogroup on Debian, and nobody elsewhere. */
static bool print_user(BIO *text)
{
	const struct passwd *user = getpwnam(DAEMON_USER);
	const struct group *group = user ? getgrgid(user->pw_gid) : NULL;

	return !group || BIO_printf(text, "\nuser " DAEMON_USER "\ngroup %s\n"
				    "persist-key\npersist-tun\n", group->gr_name) > 0;
}

static bool print_config(BIO *text, const struct args *args, const struct plan *plan,
			 const struct server_dir *dir)
{
	return BIO_printf(text,
			  "# Made by 'ovpnctl init'; yours to change. New profiles start from\n"
			  "# %s/" SERVER_DIR_TEMPLATE ", so keep its port and proto in step.\n"
			  "dev tun\nproto %s%s\nport %u\ntopology subnet\n",
			  dir->name, is_tcp(args) ? "tcp" : "udp",
			  listens_on_ipv6(args) ? "6" : "", port_of(args)) > 0 &&
	       print_networks(text, plan->server.networks) &&
	       print_file_option(text, "ifconfig-pool-persist", dir, SERVER_DIR_POOL) &&
	       BIO_printf(text, "tun-mtu %d\nkeepalive 10 60\n%s\n", TUN_MTU,
			  is_tcp(args) ? "" : "explicit-exit-notify 1\n") > 0 &&
	       print_file_option(text, "ca", dir, SERVER_DIR_CA_CERT) &&
	       print_file_option(text, "cert", dir, SERVER_DIR_SERVER_CERT) &&
	       print_file_option(text, "key", dir, SERVER_DIR_SERVER_KEY) &&
	       print_file_option(text, "crl-verify", dir, SERVER_DIR_CRL) &&
	       print_file_option(text, "tls-crypt-v2", dir, SERVER_DIR_TLS_CRYPT_KEY) &&
	       BIO_puts(text, "dh none\nremote-cert-tls client\n") > 0 &&
	       gateway_print(text, &plan->gateway) && print_management(text, args, dir) &&
	       print_user(text);
}

static bool print_template(BIO *text, const struct args *args)
{
	return BIO_printf(text,
			  "client\ndev tun\nproto %s\nremote %s %u\nnobind\n"
			  "tun-mtu %d\nremote-cert-tls server\n%s",
			  is_tcp(args) ? "tcp" : "udp", args->of[P_HOST].text,
			  port_of(args), TUN_MTU,
			  is_tcp(args) ? "" : "explicit-exit-notify 1\n") > 0;
}

static int write_tls_crypt_key(struct ctl *ctl, const struct server_dir *dir)
{
	char text[PROTO_KEY_TEXT_SIZE];
	struct errmsg cause;
	int err;

	if (proto_genkey_v2_server(text, &cause))
		err = ctl_fail(ctl, -EINVAL, "%s", cause.text);
	else
		err = newfile_write(ctl, server_dir_path(dir, SERVER_DIR_TLS_CRYPT_KEY).s,
				    MODE_SECRET, text, strlen(text));
	explicit_bzero(text, sizeof(text));
	return err;
}

static int write_credentials(struct ctl *ctl, struct server_dir *dir)
{
	struct identity *ca = &dir->ca, server = { 0 };
	char name[PKI_MAX_NAME + 1];
	int err;

	snprintf(name, sizeof(name), "%s CA", dir->name);
	err = pki_issue(ctl, ca, PKI_CA, name, PKI_CA_DAYS, ca) ?:
	      pki_issue(ctl, ca, PKI_SERVER, dir->name, PKI_CA_DAYS, &server) ?:
	      server_dir_write_cert(ctl, server_dir_path(dir, SERVER_DIR_CA_CERT).s, ca->cert) ?:
	      server_dir_write_key(ctl, server_dir_path(dir, SERVER_DIR_CA_KEY).s, ca->key) ?:
	      server_dir_write_cert(ctl, server_dir_path(dir, SERVER_DIR_SERVER_CERT).s,
				    server.cert) ?:
	      server_dir_write_key(ctl, server_dir_path(dir, SERVER_DIR_SERVER_KEY).s,
				   server.key) ?:
	      server_dir_start_crl(ctl, dir) ?: server_dir_save_crl(ctl, dir) ?:
	      write_tls_crypt_key(ctl, dir);
	identity_release(&server);
	return err;
}

static int fill_directory(struct ctl *ctl, struct server_dir *temp, void *args)
{
	int err = write_credentials(ctl, temp) ?:
		  server_dir_make_parents(ctl, server_dir_path(temp, SERVER_DIR_CLIENTS "/")) ?:
		  server_dir_make_parents(ctl, server_dir_path(temp, SERVER_DIR_ISSUED "/")) ?:
		  server_dir_make_parents(ctl, server_dir_path(temp, SERVER_DIR_REVOKED "/"));
	BIO *text;

	if (err)
		return err;
	text = server_dir_text_new();
	return server_dir_write_text(ctl, server_dir_path(temp, SERVER_DIR_TEMPLATE).s, MODE_PUBLIC,
				     text, print_template(text, args));
}

static int make_server_files(struct ctl *ctl, const struct args *args,
			     struct server_dir *dir, struct file_path config)
{
	struct stat existing;
	struct plan plan;
	BIO *text;
	int err;

	if (!lstat(config.s, &existing))
		return newfile_exists(ctl, config.s);
	err = make_plan(ctl, args, &plan) ?: server_refuse_clash(ctl, args, &plan.server) ?:
	      server_dir_create(ctl, dir, fill_directory, (void *)args);
	if (err)
		return err;

	text = server_dir_text_new();
	err = server_dir_write_text(ctl, config.s, MODE_PUBLIC, text,
				    print_config(text, args, &plan, dir));
	if (err)
		server_dir_remove(dir->path);
	return err;
}

static void report(struct ctl *ctl, const struct args *args,
		   const struct server_dir *dir, const char *config)
{
	json_object *outcome;

	if (ctl->json) {
		outcome = jsonout_outcome(true);
		ovpn_json_string(outcome, "config", config);
		ovpn_json_string(outcome, "folder", dir->path);
		jsonout_print_line(ctl, outcome);
		return;
	}

	printf("Wrote %s, and its keys in %s/.\n"
	       "Let %s port %u through the firewall, and start the server with:\n",
	       config, dir->path, is_tcp(args) ? "TCP" : "UDP", port_of(args));
	if (args_has(args, P_DIR))
		printf("  openvpnd --config %s\n", config);
	else
		printf("  systemctl enable --now openvpnd-server@%s\n", dir->name);
}

int cmd_init(struct ctl *ctl, const struct args *args)
{
	struct file_path config;
	struct server_dir dir;
	sigset_t signals;
	int err;

	ctl_set_action(ctl, "set up a server");
	err = server_dir_locate(ctl, args, &dir);
	if (err)
		return err;
	snprintf(config.s, sizeof(config.s), "%s.conf", dir.path);

	signals = block_signals();
	err = make_server_files(ctl, args, &dir, config);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (!err)
		report(ctl, args, &dir, config.s);
	server_dir_close(&dir);
	return err;
}
