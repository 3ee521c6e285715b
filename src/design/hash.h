/* Hashes that show whether columns have changed. They are quick, and not cryptographic. */
#ifndef TL_DESIGN_HASH_H
#define TL_DESIGN_HASH_H

#include "base/context.h"

typedef struct {
  const unsigned char *start;
  size_t size;
} tl_bytes;

/* One hash for each of `count` columns, whatever the number of threads. */
void tl_hash_columns(tl_context *context, const tl_bytes *columns, int count, uint64_t *out);

#endif
