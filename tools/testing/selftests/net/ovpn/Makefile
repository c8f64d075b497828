# SPDX-License-Identifier: GPL-2.0
top_srcdir = ../../../../..

TEST_PROGS := ovpn.py

TEST_FILES := lib topics
TEST_FILES += $(top_srcdir)/Documentation/netlink/specs/ovpn-dco.yaml
TEST_FILES += $(top_srcdir)/include/uapi/linux/ovpn.h
# For the ovpnctl topics, which a kernel tree does not have.
TEST_FILES += $(wildcard $(top_srcdir)/tools/ovpnctl/completion.bash)

include ../../lib.mk
