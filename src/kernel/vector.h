/* Vectors of LANES doubles. The including file defines LANES, TARGET and KERNELS(family), and
 * may define native forms of the operations that compilers do not find by themselves. */
#ifndef TL_KERNEL_VECTOR_H
#define TL_KERNEL_VECTOR_H

#include "base/types.h"

#include <string.h>

#define KERNEL static TARGET
#define INLINE static inline __attribute__((always_inline, unused)) TARGET
/* Before a loop of constant length, so that its arrays live in registers at -O2. */
#define UNROLL _Pragma("GCC unroll 16")

typedef double vec __attribute__((vector_size(8 * LANES)));
/* What comparing two vectors gives: all bits set in the lanes where it holds. */
typedef __typeof__((vec){0} < (vec){0}) mask;

INLINE vec splat(double value) { return value - (vec){0}; }

INLINE vec load(const double *from) {
  vec v;
  memcpy(&v, from, sizeof v);
  return v;
}

INLINE void store(double *to, vec v) { memcpy(to, &v, sizeof v); }

/* Starts to bring an entry into cache, so that memory works while the arithmetic does. It may lie
 * past the array's end, where a pointer may not. */
INLINE void fetch_ahead(const double *from, int entries) {
  const uintptr_t address = (uintptr_t)from + (uintptr_t)entries * sizeof *from;
  __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* The first `count` lanes, all of them if count >= LANES; `fill` stands in for the others. */
INLINE vec load_first(const double *from, int count, double fill) {
  if (count >= LANES) return load(from);
#ifdef NATIVE_LOAD_FIRST
  return NATIVE_LOAD_FIRST(from, count, splat(fill));
#else
  vec v = splat(fill);
  for (int k = 0; k < count; k++) v[k] = from[k];
  return v;
#endif
}

/* For a loaded vector that has several uses. gcc would load it again for each. */
INLINE vec in_register(vec v) {
#ifdef NATIVE_REGISTER
  __asm__("" : NATIVE_REGISTER(v));
#endif
  return v;
}

INLINE void store_first(double *to, int count, vec v) {
  if (count >= LANES) {
    store(to, v);
    return;
  }
  UNROLL
  for (int k = 0; k < LANES - 1; k++)
    if (k < count) to[k] = v[k];
}

INLINE vec keep_where(mask where, vec v) { return (vec)(where & (mask)v); }

INLINE vec choose(mask where, vec yes, vec no) {
  return (vec)((where & (mask)yes) | (~where & (mask)no));
}

/* Both give `b` where either is NaN. */
INLINE vec vec_min(vec a, vec b) {
#ifdef NATIVE_MIN
  return NATIVE_MIN(a, b);
#else
  return choose(a < b, a, b);
#endif
}

INLINE vec vec_max(vec a, vec b) {
#ifdef NATIVE_MAX
  return NATIVE_MAX(a, b);
#else
  return choose(a > b, a, b);
#endif
}

INLINE vec vec_sqrt(vec v) {
#ifdef NATIVE_SQRT
  return NATIVE_SQRT(v);
#else
  for (int k = 0; k < LANES; k++) v[k] = __builtin_sqrt(v[k]);
  return v;
#endif
}

INLINE vec vec_abs(vec v) { return keep_where(~(mask)splat(-0.0), v); }

/* v, negated in the lanes where `sign` is negative. */
INLINE vec times_sign(vec v, vec sign) { return (vec)((mask)v ^ ((mask)sign & (mask)splat(-0.0))); }

/* Bit k is set if lane k is. */
INLINE unsigned lane_bits(mask where) {
#ifdef NATIVE_BITS
  return (unsigned)NATIVE_BITS(where);
#else
  unsigned bits = 0;
  UNROLL
  for (int k = 0; k < LANES; k++) bits |= (unsigned)(where[k] & 1) << k;
  return bits;
#endif
}

INLINE double lane_sum(vec v) {
  double even = v[0], odd = v[1];
  UNROLL
  for (int k = 2; k < LANES; k += 2) {
    even += v[k];
    odd += v[k + 1];
  }
  return even + odd;
}

/* to[k] += lane_sum(v[k]) for four vectors, or the first `count`. */
INLINE void add_lane_sums(const vec v[4], int count, double *to) {
#ifdef NATIVE_LANE_SUMS
  typedef double four __attribute__((vector_size(32)));
  const vec sums = NATIVE_LANE_SUMS(v);
  if (count >= 4) {
    four total;
    memcpy(&total, to, sizeof total);
    total += (four){sums[0], sums[1], sums[2], sums[3]};
    memcpy(to, &total, sizeof total);
    return;
  }
  UNROLL
  for (int k = 0; k < 3; k++)
    if (k < count) to[k] += sums[k];
#else
  UNROLL
  for (int k = 0; k < 4; k++)
    if (k < count) to[k] += lane_sum(v[k]);
#endif
}

INLINE double lane_max(vec v) {
  double largest = v[0];
  UNROLL
  for (int k = 1; k < LANES; k++) largest = v[k] > largest ? v[k] : largest;
  return largest;
}

/* Appends first + k to `list` for each set bit k, and returns the new length. */
INLINE int append_lanes(uint64_t bits, int first, int *list, int length) {
  for (; bits; bits &= bits - 1) list[length++] = first + __builtin_ctzll(bits);
  return length;
}

/* The leading 26 bits, so that the product of two such numbers is exact. */
INLINE vec leading_bits(vec v) { return (vec)((mask)v & ~((1 << 27) - 1)); }

#endif
