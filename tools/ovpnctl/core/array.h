/* SPDX-License-Identifier: MIT */
/* Arrays that grow one element at a time. */
#ifndef OVPNCTL_CORE_ARRAY_H
#define OVPNCTL_CORE_ARRAY_H

#include <stdlib.h>

/* Makes room for one more in an array whose capacity is a power of two. */
static inline void *grow_array(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : reallocarray(array, count * 2 ?: 1, size);
}

#endif /* OVPNCTL_CORE_ARRAY_H */
