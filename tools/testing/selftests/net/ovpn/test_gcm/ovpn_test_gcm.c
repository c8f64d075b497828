// SPDX-License-Identifier: GPL-2.0
/* A gcm(aes) that outranks all others and fails as crypto engines do, for
 * topics/crypto_engines.py, or is slow, for topics/queueing.py. A software driver
 * does the work when it succeeds.
 */

#include <crypto/internal/aead.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/workqueue.h>

static char *driver = "gcm-aes-test";
module_param(driver, charp, 0444);
MODULE_PARM_DESC(driver, "The driver's name");

static int error;
module_param(error, int, 0644);
MODULE_PARM_DESC(error, "The positive errno with which each request fails, or 0");

static bool late;
module_param(late, bool, 0644);
MODULE_PARM_DESC(late, "Report the result to the callback, instead of returning it");

static bool sleeps;
module_param(sleeps, bool, 0644);
MODULE_PARM_DESC(sleeps, "Sleep in the caller's context");

static unsigned int delay_us;
module_param(delay_us, uint, 0644);
MODULE_PARM_DESC(delay_us, "Complete requests later, one in this many microseconds");

static bool paused;
module_param(paused, bool, 0644);
MODULE_PARM_DESC(paused, "With delay_us, complete no request for now");

static struct workqueue_struct *test_gcm_wq;

struct test_gcm_request {
	struct work_struct work;
	struct aead_request *parent;
	int (*crypt)(struct aead_request *req);
	int err;
	/* Must be last, since the software driver's context follows it. */
	struct aead_request child;
};

static struct crypto_aead **test_gcm_child(struct crypto_aead *tfm)
{
	return crypto_aead_ctx(tfm);
}

static void test_gcm_work(struct work_struct *work)
{
	struct test_gcm_request *ctx = container_of(work, struct test_gcm_request, work);

	while (READ_ONCE(paused))
		fsleep(10 * USEC_PER_MSEC);
	fsleep(READ_ONCE(delay_us));

	local_bh_disable();
	aead_request_complete(ctx->parent, ctx->err ?: ctx->crypt(&ctx->child));
	local_bh_enable();
}

static int test_gcm_crypt(struct aead_request *req, int (*crypt)(struct aead_request *))
{
	struct test_gcm_request *ctx = aead_request_ctx(req);
	int err = -READ_ONCE(error);

	if (READ_ONCE(sleeps))
		usleep_range(100, 200);

	ctx->child = *req;
	aead_request_set_tfm(&ctx->child, *test_gcm_child(crypto_aead_reqtfm(req)));
	if (!READ_ONCE(late) && !READ_ONCE(delay_us))
		return err ?: crypt(&ctx->child);

	ctx->parent = req;
	ctx->crypt = crypt;
	ctx->err = err;
	INIT_WORK(&ctx->work, test_gcm_work);
	queue_work(test_gcm_wq, &ctx->work);
	return -EINPROGRESS;
}

static int test_gcm_encrypt(struct aead_request *req)
{
	return test_gcm_crypt(req, crypto_aead_encrypt);
}

static int test_gcm_decrypt(struct aead_request *req)
{
	return test_gcm_crypt(req, crypto_aead_decrypt);
}

static int test_gcm_setkey(struct crypto_aead *tfm, const u8 *key, unsigned int len)
{
	return crypto_aead_setkey(*test_gcm_child(tfm), key, len);
}

static int test_gcm_setauthsize(struct crypto_aead *tfm, unsigned int len)
{
	return crypto_aead_setauthsize(*test_gcm_child(tfm), len);
}

static int test_gcm_init_tfm(struct crypto_aead *tfm)
{
	struct crypto_aead *child = crypto_alloc_aead("gcm(aes)", 0, CRYPTO_ALG_ASYNC);

	if (IS_ERR(child))
		return PTR_ERR(child);

	*test_gcm_child(tfm) = child;
	crypto_aead_set_reqsize(tfm, sizeof(struct test_gcm_request) + crypto_aead_reqsize(child));
	return 0;
}

static void test_gcm_exit_tfm(struct crypto_aead *tfm)
{
	crypto_free_aead(*test_gcm_child(tfm));
}

static struct aead_alg test_gcm_alg = {
	.init		= test_gcm_init_tfm,
	.exit		= test_gcm_exit_tfm,
	.setkey		= test_gcm_setkey,
	.setauthsize	= test_gcm_setauthsize,
	.encrypt	= test_gcm_encrypt,
	.decrypt	= test_gcm_decrypt,
	.ivsize		= 12,
	.maxauthsize	= 16,
	.base = {
		.cra_name	= "gcm(aes)",
		.cra_priority	= 100000,
		.cra_flags	= CRYPTO_ALG_ASYNC,
		.cra_blocksize	= 1,
		.cra_ctxsize	= sizeof(struct crypto_aead *),
		.cra_module	= THIS_MODULE,
	},
};

static int __init test_gcm_init(void)
{
	int err;

	test_gcm_wq = alloc_ordered_workqueue("ovpn-test-gcm", 0);
	if (!test_gcm_wq)
		return -ENOMEM;

	strscpy(test_gcm_alg.base.cra_driver_name, driver, CRYPTO_MAX_ALG_NAME);
	err = crypto_register_aead(&test_gcm_alg);
	if (err)
		destroy_workqueue(test_gcm_wq);
	return err;
}

static void __exit test_gcm_exit(void)
{
	crypto_unregister_aead(&test_gcm_alg);
	destroy_workqueue(test_gcm_wq);
}

module_init(test_gcm_init);
module_exit(test_gcm_exit);

MODULE_DESCRIPTION("A gcm(aes) that fails on demand, for the ovpn selftests");
MODULE_LICENSE("GPL");
