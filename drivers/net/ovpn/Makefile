# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_OVPN) += ovpn.o

ovpn-y := main.o device.o stats.o peer.o peer_work.o route.o endpoint.o
ovpn-y += queue.o aqm.o buffer.o mss.o ctrl_sock.o multicast.o
ovpn-y += tx.o tx_fq.o tx_gso.o tx_encrypt.o tx_owner.o
ovpn-y += rx.o rx_decrypt.o rx_merge.o rx_deliver.o rx_napi.o
ovpn-y += udp.o udp_rx.o udp_tx.o tcp.o tcp_socket.o tcp_stream.o
ovpn-y += crypto_key.o crypto_epoch.o crypto_cipher.o crypto_aead.o crypto_replay.o
ifeq ($(words $(CONFIG_CRYPTO_LIB_CHACHA) $(CONFIG_CRYPTO_LIB_POLY1305)),2)
ovpn-y += crypto_chacha.o
endif
ovpn-y += netlink_common.o
ovpn-y += netlink.o netlink_set.o netlink_key.o netlink_get.o netlink_notify.o

# Outside a kernel tree no Kconfig has run: both are on unless set to n.
ifneq ($(KBUILD_EXTMOD),)
CONFIG_OVPN_DCO_V2 ?= y
CONFIG_OVPN_MAINLINE ?= y
ccflags-$(CONFIG_OVPN_DCO_V2) += -DCONFIG_OVPN_DCO_V2=1
ccflags-$(CONFIG_OVPN_MAINLINE) += -DCONFIG_OVPN_MAINLINE=1
endif
ovpn-$(CONFIG_OVPN_DCO_V2) += netlink_v2.o
ovpn-$(CONFIG_OVPN_MAINLINE) += netlink_mainline.o

ovpn-$(CONFIG_OVPN_KUNIT_TEST) += tests/packet.o tests/epoch_test.o tests/mss_test.o
ovpn-$(CONFIG_OVPN_KUNIT_TEST) += tests/napi_test.o tests/replay_test.o tests/segment_test.o
ovpn-$(CONFIG_OVPN_KUNIT_TEST) += tests/tcp_stream_test.o

# Nor has it selected what we need. 'make clean' reads no configuration.
ifneq ($(and $(KBUILD_EXTMOD),$(CONFIG_MODULES)),)
ifneq ($(filter 3.% 4.% 5.% 6.0,$(VERSION).$(PATCHLEVEL)),)
$(error ovpn needs Linux 6.1 or later, and these headers are of $(VERSION).$(PATCHLEVEL))
endif
ovpn-need = $(if $(CONFIG_$(1)),,$(error ovpn needs a kernel with CONFIG_$(1)$(if $(2),; \
	CONFIG_$(2)=m selects it)))
$(call ovpn-need,INET)
$(call ovpn-need,NET_UDP_TUNNEL,VXLAN)
$(call ovpn-need,DST_CACHE,VXLAN)
$(call ovpn-need,CRYPTO_AEAD2,CRYPTO_GCM)
$(call ovpn-need,CRYPTO_HASH2,CRYPTO_HMAC)
endif

# For compat.h. Distributions backport, so ask the headers, not the version.
# $(call ovpn-probe,FEATURE,header,pattern)
ovpn-probe = $(shell grep -qsE '$(3)' $(srctree)/include/$(2) && echo -DOVPN_HAVE_$(1))

ovpn-features := \
	$(call ovpn-probe,LINUX_UNALIGNED_H,linux/unaligned.h,get_unaligned) \
	$(call ovpn-probe,GSO_H,net/gso.h,skb_gso_segment) \
	$(call ovpn-probe,IPV6_STUB,net/ipv6_stubs.h,fib6_lookup) \
	$(call ovpn-probe,CRYPTO_DONE_DATA,linux/crypto.h,crypto_completion_t..void) \
	$(call ovpn-probe,CHACHA_STATE,crypto/chacha.h,struct chacha_state) \
	$(call ovpn-probe,FRAGS_READABLE,linux/skbuff.h,skb_frags_readable) \
	$(call ovpn-probe,GRO_IPV4_MAX_SIZE,linux/netdevice.h,gro_ipv4_max_size) \
	$(call ovpn-probe,NEWLINK_PARAMS,net/rtnetlink.h,rtnl_newlink_params) \
	$(call ovpn-probe,TUNNEL_CB_FLAGS,net/udp_tunnel.h,ipcb_flags) \
	$(call ovpn-probe,TUNNEL_SETUP_SK,net/udp_tunnel.h,setup_udp_tunnel_sock.*sock \*sk) \
	$(call ovpn-probe,UBUF_INFO_OPS,linux/skbuff.h,ubuf_info_ops) \
	$(call ovpn-probe,UDP_FLAGS,linux/udp.h,udp_assign_bit) \
	$(call ovpn-probe,WQ_PERCPU,linux/workqueue.h,WQ_PERCPU) \
	$(call ovpn-probe,RECVMSG_ADDR_LEN,net/tcp.h,int flags. int \*addr_len) \
	$(call ovpn-probe,PROTO_SENDPAGE,net/sock.h,\*sendpage\b)
ccflags-y += $(ovpn-features)
