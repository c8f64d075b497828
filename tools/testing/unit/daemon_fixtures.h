/* SPDX-License-Identifier: MIT */
/* Configs from text, for the tests of openvpnd. */
#ifndef TESTING_DAEMON_FIXTURES_H
#define TESTING_DAEMON_FIXTURES_H

#include "config/config.h"
#include "proto_fixtures.h"

/* Whole configs of 9 and 11 lines, with stand-ins for key material. */
#define MATERIAL "<ca>\n</ca>\n<cert>\n</cert>\n<key>\nsecret\n</key>\n"
#define SERVER "dev tun\nserver 10.8.0.0 255.255.255.0\n" MATERIAL
#define CLIENT "dev tun\nclient\nremote-cert-tls server\n" MATERIAL "remote vpn.test\n"

/* The lines reported since the last parse, each after "E " or "W ". */
extern char reported[];
void collect_report(bool fatal, const char *text);

/* A group's set-up and teardown: the working directory is a fresh one. */
int enter_scratch_dir(void **state);
int leave_scratch_dir(void **state);
void write_file(const char *path, const char *text);

/* Parses @text as the file test.conf. The second insists that it is valid. */
struct config *try_config(const char *text);
struct config *valid_config(const char *text);

#define assert_ip(ip, text) assert_string_equal(ip_text(ip).s, text)

#endif
