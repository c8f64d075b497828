/* SPDX-License-Identifier: MIT */
/* Serves Prometheus metrics over HTTP. */
#ifndef OPENVPND_MANAGE_METRICS_H
#define OPENVPND_MANAGE_METRICS_H

#include "manage/stream.h"
#include "runtime/daemon.h"

/* Listens where the option "metrics" says, or logs why not. */
struct stream_server *metrics_open(struct daemon *daemon);

#endif
