/* SPDX-License-Identifier: MIT */
#ifndef COMMON_VERSION_H
#define COMMON_VERSION_H

#define OPENVPND_VERSION "0.1.0"

#endif
