/* The core's own random numbers (SplitMix64; Steele, Lea and Flood 2014), apart from R's stream. */
#ifndef TL_BASE_RANDOM_H
#define TL_BASE_RANDOM_H

#include "base/types.h"

typedef struct {
  uint64_t state;
} tl_random;

static inline uint64_t tl_hash(uint64_t z) {
  z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
  return z ^ (z >> 31);
}

/* Streams of one seed are independent, so each task can have its own. */
static inline tl_random tl_random_stream(uint64_t seed, uint64_t stream) {
  return (tl_random){tl_hash(tl_hash(seed + 1) + stream)};
}

static inline uint64_t tl_random_bits(tl_random *random) {
  return tl_hash(random->state += UINT64_C(0x9e3779b97f4a7c15));
}

/* Uniform on the open interval (0, 1). */
static inline double tl_random_uniform(tl_random *random) {
  return ((double)(int64_t)(tl_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

/* Uniform on 0, ..., bound - 1. */
static inline int tl_random_below(tl_random *random, int bound) {
  return (int)(((tl_random_bits(random) >> 32) * (uint64_t)bound) >> 32);
}

#endif
