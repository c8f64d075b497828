// SPDX-License-Identifier: GPL-2.0
/* OpenVPN data channel offload. See Documentation/networking/ovpn.rst. */

#include <linux/module.h>
#include <net/genetlink.h>
#include <net/rtnetlink.h>

#include "aead.h"
#include "buffer.h"
#include "device.h"
#include "listener.h"
#include "netlink.h"
#include "queue.h"

/* Upkeep mostly waits for a device's lock: more threads would gain nothing. */
#define OVPN_UPKEEP_THREADS 16

struct workqueue_struct *ovpn_data_wq __read_mostly;
struct workqueue_struct *ovpn_upkeep_wq __read_mostly;

static int __init ovpn_core_init(void)
{
	int err = -ENOMEM;

	ovpn_data_wq = alloc_workqueue("ovpn-data", WQ_CPU_INTENSIVE, 0);
	if (!ovpn_data_wq)
		return err;

	ovpn_upkeep_wq = alloc_workqueue("ovpn-upkeep", WQ_UNBOUND,
					 OVPN_UPKEEP_THREADS);
	if (!ovpn_upkeep_wq)
		goto err_data_wq;

	err = ovpn_batch_cache_init();
	if (err)
		goto err_upkeep_wq;

	err = ovpn_listener_init();
	if (err)
		goto err_batch_cache;

	return 0;

err_batch_cache:
	ovpn_batch_cache_exit();
err_upkeep_wq:
	destroy_workqueue(ovpn_upkeep_wq);
err_data_wq:
	destroy_workqueue(ovpn_data_wq);
	return err;
}

/* Devices have gone, and they outlive their peers, batches and UDP sockets. */
static void ovpn_core_exit(void)
{
	ovpn_listener_exit();
	destroy_workqueue(ovpn_data_wq);
	/* Outlast socket and cipher callbacks that are still returning. */
	synchronize_rcu();
	/* Ciphers reach the workqueue after a grace period. */
	rcu_barrier();
	destroy_workqueue(ovpn_upkeep_wq);
	ovpn_batch_cache_exit();
	ovpn_aead_exit();
	ovpn_buffer_exit();
}

static int __init ovpn_init(void)
{
	int err;

	err = ovpn_core_init();
	if (err)
		return err;

	err = genl_register_family(&ovpn_nl_family);
	if (err)
		goto err_core;

	err = rtnl_link_register(&ovpn_link_ops);
	if (err)
		goto err_family;

	return 0;

err_family:
	genl_unregister_family(&ovpn_nl_family);
err_core:
	ovpn_core_exit();
	return err;
}

static void __exit ovpn_exit(void)
{
	/* Devices first: their peers' last notices need the family. */
	rtnl_link_unregister(&ovpn_link_ops);
	genl_unregister_family(&ovpn_nl_family);
	ovpn_core_exit();
}

module_init(ovpn_init);
module_exit(ovpn_exit);

MODULE_DESCRIPTION("OpenVPN data channel offload");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
MODULE_ALIAS_RTNL_LINK(OVPN_LINK_KIND);
MODULE_ALIAS_GENL_FAMILY(OVPN_NL_NAME);
