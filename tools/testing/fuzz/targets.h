/* SPDX-License-Identifier: MIT */
/* The parsers that are fuzzed. Each has its seeds in corpus/NAME. */
#ifndef TESTING_FUZZ_TARGETS_H
#define TESTING_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"

struct fuzz_target {
	const char *name;
	/* Returns whether the input got past the parser, as each seed must. */
	bool (*run)(const uint8_t *data, size_t len);
};

/* Ends with an entry whose name is NULL. */
extern const struct fuzz_target fuzz_targets[];

bool fuzz_config(const uint8_t *data, size_t len);
bool fuzz_ccd(const uint8_t *data, size_t len);
bool fuzz_push(const uint8_t *data, size_t len);
bool fuzz_control(const uint8_t *data, size_t len);
bool fuzz_key_method(const uint8_t *data, size_t len);
bool fuzz_key_file(const uint8_t *data, size_t len);
bool fuzz_record(const uint8_t *data, size_t len);
bool fuzz_decompress(const uint8_t *data, size_t len);
bool fuzz_fragment(const uint8_t *data, size_t len);
bool fuzz_management(const uint8_t *data, size_t len);
bool fuzz_proxy(const uint8_t *data, size_t len);

/* What must hold for any input. */
#define fuzz_check(condition)                                                   \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "%s: not so: %s\n", __func__, #condition); \
			abort();                                                \
		}                                                               \
	} while (0)

/* A copy that ends where @data does, so that ASan sees an overrun. */
void *fuzz_copy(const void *data, size_t len);
/* A copy of @data with a NUL appended. */
char *fuzz_text(const uint8_t *data, size_t len);

/* Reads a 16-bit length and that many bytes, or as many as are left. */
struct reader fuzz_next_chunk(struct reader *r);

#endif
