/* SPDX-License-Identifier: MIT */
/*
 * Decides when a newcomer's handshake begins, and who is turned away under load.
 *
 * A connection that has sent its ClientHello is queued, which costs no CPU time. Hosts
 * take turns in that queue. A handshake begins only when there is room to finish it, so
 * that overload lengthens the queue and wastes no signature.
 */
#ifndef OPENVPND_SERVER_ADMISSION_H
#define OPENVPND_SERVER_ADMISSION_H

#include <stdbool.h>
#include <stdint.h>

/* The limit on ADMISSION_IDLE. One more connection evicts another: see eviction.h. */
#define ADMISSION_MAX_IDLE	1024
/* The queue holds max-clients connections, within these bounds. */
#define ADMISSION_MIN_QUEUED	1024
#define ADMISSION_MAX_QUEUED	16384
/* Enough to keep every thread busy, and few enough that the queue decides the order. */
#define ADMISSION_MAX_SIGNING	64
/* The limit on ADMISSION_SIGNING and ADMISSION_BEGUN together. */
#define ADMISSION_MAX_BEGUN	1024

struct instance;
struct path;
struct server;

/* An instance is in one of the stages after ADMISSION_NONE while it is on server->waiting. */
enum admission_stage {
	ADMISSION_NONE,
	ADMISSION_IDLE,		/* its ClientHello has not come, or it is closed */
	ADMISSION_QUEUED,
	ADMISSION_SIGNING,	/* our answer to its ClientHello is being computed */
	ADMISSION_BEGUN,	/* the rest of TLS, its login, and client-connect */
	ADMISSION_STAGES
};

struct admission_entry {
	enum admission_stage stage;
	uint64_t since;			/* when it entered that stage, or TLS last answered it */
	struct instance *prev, *next;	/* in the stage's list; if queued, in its host's */
	struct host_queue *host;	/* only while it is queued */
};

struct admission {
	struct instance *lists[ADMISSION_STAGES];	/* the oldest first */
	unsigned int counts[ADMISSION_STAGES];
	struct host_queue *turns;	/* the hosts with queued connections, the next first */
	void *hosts;			/* the same, as a tsearch() tree */
	struct timer *timer;
	uint64_t due_at;		/* of @timer; UINT64_MAX while it is stopped */
	uint64_t expire_at;		/* when to look for those that have queued too long */
	uint64_t last_begun_at;
	unsigned int peak;		/* of handshakes at once, since the last malloc_trim() */
};

/* False means no memory. admission_destroy() is safe in any case. */
bool admission_init(struct server *server);
void admission_destroy(struct server *server);

/* Call this before an instance is created for a connection from @path. */
void admission_make_room(struct server *server, const struct path *path);
/* Call this after each change of the state of @instance. */
void admission_update(struct instance *instance);

/* The ->hello() and ->tls_answered() of an instance's connection. */
void admission_on_hello(void *owner);
void admission_on_tls_answered(void *owner);

#endif
