/* SPDX-License-Identifier: MIT */
/*
 * Work that grows with the number of clients or routes is done in slices, and the loop
 * serves its sockets between them. A slice ends after a number of items, or after SLICE_NS
 * if they are slow. The owner then calls timer_soon().
 */
#ifndef OPENVPND_UTIL_SLICE_H
#define OPENVPND_UTIL_SLICE_H

#include <stdbool.h>
#include <uv.h>

#define SLICE_ITEMS	64
#define SLICE_NS	2000000

/* It starts as all zeroes. */
struct slice {
	unsigned int items;
	uint64_t end;
};

/* Whether one more item belongs to the slice. The first always does. */
static inline bool slice_take(struct slice *slice)
{
	if (slice->items++)
		return slice->items <= SLICE_ITEMS && uv_hrtime() < slice->end;
	slice->end = uv_hrtime() + SLICE_NS;
	return true;
}

#endif
