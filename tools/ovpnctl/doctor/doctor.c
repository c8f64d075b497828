// SPDX-License-Identifier: MIT
/* The command `doctor`, and its checks of the module, the ciphers, the CPU and each MTU. */
#include <errno.h>
#include <limits.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/jsonout.h"
#include "core/text.h"
#include "device/inventory.h"
#include "doctor/doctor.h"

#define TAG_LEN 16

static void print_indented(const char *text)
{
	while (*text) {
		int len = (int)strcspn(text, "\n");

		printf("%8s%.*s\n", "", len, text);
		text += len + (text[len] == '\n');
	}
}

void doctor_report(struct doctor *doctor, struct finding finding, const char *format, ...)
{
	static const char *const status_names[] = { "ok", "warning", "error" };
	static const char *const styles[] = { STYLE_GREEN, STYLE_YELLOW,
					      STYLE_RED };
	char message[sizeof(doctor->ctl->error)];
	json_object *object;
	va_list ap;

	va_start(ap, format);
	vsnprintf(message, sizeof(message), format, ap);
	va_end(ap);
	doctor->failed |= finding.status == STATUS_ERROR;

	if (!doctor->checks) {
		text_styled(doctor->ctl, styles[finding.status], "%-8s",
			    status_names[finding.status]);
		text_styled(doctor->ctl, STYLE_BOLD, "%s",
			    finding.subject ?: finding.check);
		printf(": %s\n", message);
		if (finding.advice)
			print_indented(finding.advice);
		return;
	}

	object = json_object_new_object();
	ovpn_json_string(object, "check", finding.check);
	ovpn_json_string(object, "subject", finding.subject);
	ovpn_json_string(object, "status", status_names[finding.status]);
	ovpn_json_string(object, "message", message);
	ovpn_json_string(object, "advice", finding.advice);
	json_object_array_add(doctor->checks, object);
}

/* Asking netlink about another driver's family would load that driver. */
static bool report_other_driver(struct doctor *doctor, bool ours_is_loaded)
{
	static const struct {
		const char *module, *holds, *advice;
	} drivers[] = {
		{ "ovpn_dco_v2", "the link kind " OVPN_LINK_KIND,
		  "Stop its users, run 'rmmod ovpn_dco_v2' and remove openvpn-dco-dkms;\n"
		  "then 'rmmod ovpn' and 'modprobe ovpn'." },
		{ "ovpn_dco", "the link kind and the family name " OVPN_LINK_KIND,
		  "Stop its users, run 'rmmod ovpn_dco' and remove openvpn-dco-dkms;\n"
		  "then 'rmmod ovpn' and 'modprobe ovpn'." },
		{ "ovpn", "the module name, and has no family " OVPN_NL_NAME,
		  "Stop its users, run 'rmmod ovpn', and load this project's ovpn.ko." },
	};
	char path[PATH_MAX];

	for (size_t i = 0; i < sizeof(drivers) / sizeof(drivers[0]); i++) {
		snprintf(path, sizeof(path), "/sys/module/%s",
			 drivers[i].module);
		if (access(path, F_OK) ||
		    (ours_is_loaded && !strcmp(drivers[i].module, "ovpn")))
			continue;
		doctor_report(doctor, (struct finding) { "module", NULL, STATUS_ERROR, drivers[i].advice },
			      "another driver, %s, holds %s", drivers[i].module, drivers[i].holds);
		return true;
	}
	return false;
}

static bool check_module(struct doctor *doctor)
{
	struct finding finding = { .check = "module", .status = STATUS_ERROR };
	int err = ctl_open(doctor->ctl, NULL);
	struct utsname system = { 0 };
	char advice[512];

	uname(&system);
	/* This module loads beside another OpenVPN driver, but then lacks the link kind. */
	if (!err && report_other_driver(doctor, true))
		return false;
	if (!err) {
		finding.status = STATUS_OK;
		doctor_report(doctor, finding, "ovpn is loaded, on Linux %s",
			      system.release);
	} else if (err != -ENOENT && err != -EPROTO) {
		doctor_report(doctor, finding, "%s", doctor->ctl->error);
	} else if (report_other_driver(doctor, false)) {
		return false;
	} else if (err == -EPROTO) {
		finding.advice = "Find it with 'lsmod', and unload it.";
		doctor_report(doctor, finding,
			      "another driver holds the family name " OVPN_NL_NAME);
	} else {
		snprintf(advice, sizeof(advice),
			 "Run 'modprobe ovpn' (for a container, on its host). If it is not\n"
			 "installed, get the kernel's headers and the package ovpn-dco-dkms;\n"
			 "or, in ovpn's source, run:\n"
			 "  make module\n"
			 "  modprobe -a udp_tunnel ip6_udp_tunnel\n"
			 "  insmod build/%s/ovpn.ko", system.release);
		finding.advice = advice;
		doctor_report(doctor, finding, "ovpn is not loaded");
	}
	return !err;
}

static int check_cipher(const struct ovpn_cipher_info *info, void *doctor)
{
	bool aes = info->cipher == OVPN_CIPHER_ALG_AES_GCM;
	struct finding finding = {
		.check = "cipher",
		.subject = aes ? "AES-GCM" : "CHACHA20-POLY1305",
	};

	if (info->driver[0]) {
		doctor_report(doctor, finding, "served by %s", info->driver);
		return 0;
	}

	finding.status = STATUS_ERROR;
	finding.advice =
		aes ? "Run 'modprobe gcm', or enable CONFIG_CRYPTO_GCM." :
		      "Run 'modprobe chacha20poly1305', or enable CONFIG_CRYPTO_CHACHA20POLY1305.";
	doctor_report(doctor, finding, "the kernel has no driver for it");
	return 0;
}

static bool has_word(const char *line, const char *word)
{
	size_t len = strlen(word);

	for (const char *at = line; (at = strstr(at, word)); at += len)
		if (at > line && at[-1] == ' ' && strchr(" \n", at[len]))
			return true;
	return false;
}

/* x86 lists its features under "flags", and Arm under "Features". */
static void check_aes(struct doctor *doctor)
{
	struct finding finding = { .check = "aes", .status = STATUS_WARNING };
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	bool listed = false;
	char *line = NULL;
	size_t size = 0;

	while (cpuinfo && !listed && getline(&line, &size, cpuinfo) > 0)
		listed = !strncmp(line, "flags", 5) ||
			 !strncmp(line, "Features", 8);

	if (!listed) {
		doctor_report(doctor, finding,
			      "/proc/cpuinfo does not say whether the CPU has AES instructions");
	} else if (has_word(line, "aes")) {
		finding.status = STATUS_OK;
		doctor_report(doctor, finding, "the CPU has AES instructions");
	} else {
		finding.advice = has_word(line, "hypervisor") ?
			"This is a VM: give it the CPU type 'host', or use CHACHA20-POLY1305." :
			"Use CHACHA20-POLY1305, or enable AES in the firmware's settings.";
		doctor_report(doctor, finding,
			      "the CPU has no AES instructions, so AES-GCM is slow");
	}

	free(line);
	if (cpuinfo)
		fclose(cpuinfo);
}

/* What a tunnel adds to each packet for this UDP peer. */
static uint32_t overhead_of(const struct ovpn_peer_info *peer)
{
	const struct ovpn_peer_settings *set = &peer->settings;
	bool v4 = set->remote.sa.sa_family == AF_INET;
	uint32_t opcode_and_peer_id = set->data_v1 ? 1 : 4;
	uint32_t packet_id = peer->keys[OVPN_KEY_SLOT_PRIMARY].epoch ? 8 : 4;
	uint32_t stub = set->framing == OVPN_FRAMING_LZO_STUB ||
			set->framing == OVPN_FRAMING_STUB;

	return (v4 ? sizeof(struct iphdr) : sizeof(struct ip6_hdr)) +
	       sizeof(struct udphdr) + opcode_and_peer_id + packet_id +
	       TAG_LEN + stub;
}

/* 0 if there is no route. */
static uint32_t path_mtu(struct ovpn_rtnl *rtnl,
			 const union ovpn_endpoint *remote)
{
	struct ovpn_ip ip = ovpn_endpoint_ip(remote);
	struct ovpn_link link = { 0 };
	struct ovpn_route route;

	if (ovpn_route_get(rtnl, &ip, &route))
		return 0;
	link.dev.ifindex = remote->sa.sa_family == AF_INET6 && remote->v6.sin6_scope_id ?
			   remote->v6.sin6_scope_id : route.ifindex;
	if (ovpn_link_get(rtnl, &link.dev, &link))
		return 0;
	return route.mtu && route.mtu < link.mtu ? route.mtu : link.mtu;
}

static void check_mtu(struct doctor *doctor, const struct device_entry *device)
{
	struct finding finding = { .check = "mtu",
				   .subject = device->info.name };
	const struct ovpn_peer_info *tightest = NULL;
	uint32_t mtu = device->info.mtu, unrouted = 0;
	int64_t max_mtu = INT64_MAX;
	char advice[128];

	for (size_t i = 0; i < device->peer_count; i++) {
		const struct ovpn_peer_info *peer = &device->peers[i];
		int64_t path;

		if (peer->transport != IPPROTO_UDP)
			continue;
		path = path_mtu(doctor->ctl->rtnl, &peer->settings.remote);
		unrouted += !path;
		if (path && path - overhead_of(peer) < max_mtu) {
			max_mtu = path - overhead_of(peer);
			tightest = peer;
		}
	}

	if (tightest && max_mtu < mtu) {
		snprintf(advice, sizeof(advice),
			 "Run 'ovpnctl device set %s mtu %d', or set tun-mtu, at both ends.",
			 device->info.name, (int)max_mtu);
		finding.status = STATUS_WARNING;
		finding.advice = advice;
		doctor_report(doctor, finding,
			      "MTU %u forces fragmentation: packets to peer %u grow to %u bytes, and the route takes %d",
			      mtu, tightest->id, mtu + overhead_of(tightest),
			      (int)(max_mtu + overhead_of(tightest)));
	} else if (unrouted) {
		finding.status = STATUS_WARNING;
		doctor_report(doctor, finding,
			      "MTU %u is not checked for %u peer%s with no route from here",
			      mtu, unrouted, text_plural(unrouted));
	} else if (tightest) {
		doctor_report(doctor, finding,
			      "MTU %u needs no fragmentation; up to %d would fit", mtu,
			      (int)max_mtu);
	} else {
		doctor_report(doctor, finding,
			      "MTU %u has no UDP peer to fragment for", mtu);
	}
}

static void check_ciphers(struct doctor *doctor)
{
	struct ctl *ctl = doctor->ctl;

	if (ctl_genl_result(ctl, ovpn_cipher_dump(ctl->genl, check_cipher, doctor)))
		doctor_report(doctor, (struct finding) { .check = "cipher", .status = STATUS_WARNING },
			      "not checked: %s", ctl->error);
}

static void check_devices(struct doctor *doctor)
{
	struct inventory inventory = { 0 };
	struct ctl *ctl = doctor->ctl;

	if (inventory_load_devices(ctl, &inventory) ||
	    inventory_load_peers(ctl, &inventory))
		doctor_report(doctor, (struct finding) { .check = "mtu", .status = STATUS_WARNING },
			      "not checked: %s", ctl->error);
	else
		for (size_t i = 0; i < inventory.count; i++)
			check_mtu(doctor, &inventory.devices[i]);
	inventory_free(&inventory);
}

int cmd_doctor(struct ctl *ctl, const struct args *args)
{
	struct doctor doctor = { ctl,
				 ctl->json ? json_object_new_array() : NULL,
				 false };
	bool loaded = check_module(&doctor);
	json_object *outcome;

	if (loaded)
		check_ciphers(&doctor);
	check_aes(&doctor);
	if (loaded)
		check_devices(&doctor);
	doctor_check_servers(&doctor, args);

	if (doctor.checks) {
		outcome = jsonout_outcome(!doctor.failed);
		json_object_object_add(outcome, "checks", doctor.checks);
		jsonout_print_line(ctl, outcome);
	}
	return doctor.failed ? CTL_REPORTED : 0;
}
