// SPDX-License-Identifier: GPL-2.0
/* OpenVPN data channel offload. See Documentation/networking/ovpn.rst. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <asm/simd.h>
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/rtnetlink.h>

#include "buffer.h"
#include "crypto.h"
#include "ctrl_sock.h"
#include "device.h"
#include "netlink.h"
#include "queue.h"

/* Peers' work items mostly wait for a device's lock, so more would not help. */
#define OVPN_MGMT_THREADS 16

struct workqueue_struct *ovpn_data_wq __read_mostly;
struct workqueue_struct *ovpn_mgmt_wq __read_mostly;
bool ovpn_workers_have_simd __read_mostly;

/* A link kind and its netlink families, which register together or not at all.
 * Otherwise a daemon could find our family but make another driver's link.
 */
static struct ovpn_interface {
	struct rtnl_link_ops *link_ops;
	struct genl_family *families[2];
	unsigned int families_registered;
	bool registered;
} ovpn_interfaces[] = {
#ifdef CONFIG_OVPN_DCO_V2
	{ &ovpn_link_ops, { &ovpn_nl_family, &ovpn_v2_family } },
#else
	{ &ovpn_link_ops, { &ovpn_nl_family } },
#endif
#ifdef CONFIG_OVPN_MAINLINE
	{ &ovpn_ml_link_ops, { &ovpn_ml_family } },
#endif
};

static int __init ovpn_core_init(void)
{
	int err = -ENOMEM;

	local_bh_disable();
	ovpn_workers_have_simd = may_use_simd();
	local_bh_enable();

	/* WQ_MEM_RECLAIM: writeback to a network file system may use a tunnel. */
	ovpn_data_wq = alloc_workqueue("ovpn-data", OVPN_WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	if (!ovpn_data_wq)
		return err;

	ovpn_mgmt_wq = alloc_workqueue("ovpn-mgmt", WQ_UNBOUND,
				       OVPN_MGMT_THREADS);
	if (!ovpn_mgmt_wq)
		goto err_data_wq;

	err = ovpn_batch_cache_init();
	if (err)
		goto err_mgmt_wq;

	err = ovpn_ctrl_sock_init();
	if (err)
		goto err_batch_cache;

	return 0;

err_batch_cache:
	ovpn_batch_cache_exit();
err_mgmt_wq:
	destroy_workqueue(ovpn_mgmt_wq);
err_data_wq:
	destroy_workqueue(ovpn_data_wq);
	return err;
}

/* All devices have been freed, and with them all peers, batches and UDP sockets. */
static void ovpn_core_exit(void)
{
	ovpn_ctrl_sock_exit();
	destroy_workqueue(ovpn_data_wq);
	/* Wait for socket and cipher callbacks that are still in module code. */
	synchronize_rcu();
	synchronize_rcu_tasks();
	/* Ciphers are queued on ovpn_mgmt_wq by an RCU callback. */
	rcu_barrier();
	destroy_workqueue(ovpn_mgmt_wq);
	ovpn_batch_cache_exit();
	ovpn_aead_exit();
	ovpn_buffer_exit();
}

static void ovpn_unregister_families(struct ovpn_interface *interface)
{
	while (interface->families_registered)
		genl_unregister_family(interface->families[--interface->families_registered]);
}

static int __init ovpn_register(struct ovpn_interface *interface)
{
	const char *name = interface->link_ops->kind;
	struct genl_family *family = NULL;
	int i, err = 0;

	for (i = 0; !err && i < ARRAY_SIZE(interface->families) && interface->families[i]; i++) {
		family = interface->families[i];
		err = genl_register_family(family);
		interface->families_registered += !err;
	}
	if (!err) {
		family = NULL;
		err = rtnl_link_register(interface->link_ops);
	}

	interface->registered = !err;
	if (err)
		ovpn_unregister_families(interface);
	if (err == -EEXIST)
		pr_warn("link kind %s and its families are off: another driver holds %s %s\n",
			name, family ? "family" : "link kind", family ? family->name : name);
	return err;
}

static void ovpn_exit(void)
{
	int i;

	/* Delete the devices first: notifying their peers' removal needs the
	 * families.
	 */
	for (i = 0; i < ARRAY_SIZE(ovpn_interfaces); i++) {
		if (ovpn_interfaces[i].registered)
			rtnl_link_unregister(ovpn_interfaces[i].link_ops);
	}
	for (i = 0; i < ARRAY_SIZE(ovpn_interfaces); i++)
		ovpn_unregister_families(&ovpn_interfaces[i]);
	ovpn_core_exit();
}

static int __init ovpn_init(void)
{
	bool any = false;
	int i, err;

	err = ovpn_core_init();
	if (err)
		return err;

	for (i = 0; i < ARRAY_SIZE(ovpn_interfaces); i++) {
		err = ovpn_register(&ovpn_interfaces[i]);
		if (err && err != -EEXIST)
			goto fail;
		any |= !err;
	}
	if (any)
		return 0;

	/* modprobe takes -EEXIST for "already loaded". */
	err = -EBUSY;
fail:
	ovpn_exit();
	return err;
}

module_init(ovpn_init);
module_exit(ovpn_exit);

MODULE_DESCRIPTION("OpenVPN data channel offload");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
MODULE_ALIAS_RTNL_LINK(OVPN_LINK_KIND);
MODULE_ALIAS_GENL_FAMILY(OVPN_NL_NAME);
