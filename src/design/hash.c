#include "design/hash.h"

#include "base/random.h"
#include "base/threads.h"

#include <string.h>

enum { LANES = 8, SLICE_BYTES = 1 << 20, AHEAD_BYTES = 1 << 12 };

typedef struct {
  tl_bytes bytes;
  uint64_t hash;
} slice;

/* One to one in `state` and in `word`, so a change to a single word always shows. */
static inline uint64_t absorb(uint64_t state, uint64_t word) {
  state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return state << 29 | state >> 35;
}

/* Independent lanes hide the latency of the multiplications. */
static tl_status hash_slice(tl_context *worker, void *data, int index) {
  (void)worker;
  slice *own = (slice *)data + index;
  const tl_bytes bytes = own->bytes;
  uint64_t state[LANES] = {1, 2, 3, 4, 5, 6, 7, 8}, word;
  size_t at = 0;
  for (; at + sizeof state <= bytes.size; at += sizeof state) {
    if (at + AHEAD_BYTES < bytes.size) __builtin_prefetch(bytes.start + at + AHEAD_BYTES, 0, 2);
#pragma GCC unroll 8
    for (size_t lane = 0; lane < LANES; lane++) {
      memcpy(&word, bytes.start + at + lane * sizeof word, sizeof word);
      state[lane] = absorb(state[lane], word);
    }
  }
  uint64_t hash = 0;
  for (int lane = 0; lane < LANES; lane++) hash = tl_hash(hash + state[lane]);
  for (; at < bytes.size; at++) hash = absorb(hash, bytes.start[at]);
  own->hash = hash;
  return TL_OK;
}

void tl_hash_columns(tl_context *context, const tl_bytes *columns, int count, uint64_t *out) {
  size_t total = 0;
  for (int j = 0; j < count; j++) total += columns[j].size;
  slice *slices = TL_NEW(context, slice, total / SLICE_BYTES + (size_t)count);
  int used = 0;
  for (int j = 0; j < count; j++)
    for (size_t at = 0; at < columns[j].size; at += SLICE_BYTES) {
      const size_t left = columns[j].size - at;
      slices[used++].bytes =
          (tl_bytes){columns[j].start + at, left < SLICE_BYTES ? left : SLICE_BYTES};
    }
  tl_parallel_for(context, used, (double)total, hash_slice, slices);
  for (int j = 0, k = 0; j < count; j++) {
    out[j] = columns[j].size;
    for (size_t at = 0; at < columns[j].size; at += SLICE_BYTES)
      out[j] = tl_hash(out[j] + slices[k++].hash);
  }
}
