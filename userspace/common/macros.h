/* SPDX-License-Identifier: MIT */
/* Macros in the kernel's style, for user space. */
#ifndef COMMON_MACROS_H
#define COMMON_MACROS_H

#include <stddef.h>
#include <sys/param.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - offsetof(type, member)))

#define __printf(fmt, args)	__attribute__((format(printf, fmt, args)))
#define __cold			__attribute__((cold, noinline))
#define __always_unused		__attribute__((unused))

#define MSEC_PER_SEC		1000ULL

#endif
