/* Passes over one run of a sample, on one thread. `weight` may be NULL for ones. A value is absent
 * if its weight is zero, and missing if it is NaN but not absent. */
#ifndef TL_KERNEL_SAMPLE_H
#define TL_KERNEL_SAMPLE_H

#include "kernel/dispatch.h"

/* A sum that carries its own rounding error (Knuth's two-sum), so the order hardly matters. */
typedef struct {
  double rounded, error;
} tl_sum;

static inline void tl_sum_add(tl_sum *sum, double term) {
  const double total = sum->rounded + term, added = total - sum->rounded;
  sum->error += (sum->rounded - (total - added)) + (term - added);
  sum->rounded = total;
}

static inline void tl_sum_merge(tl_sum *sum, tl_sum part) {
  tl_sum_add(sum, part.rounded);
  sum->error += part.error;
}

static inline double tl_sum_value(tl_sum sum) { return sum.rounded + sum.error; }

/* All but the last two fields describe the values that are neither absent nor missing. */
typedef struct {
  int count;
  tl_sum mass;
  double least, greatest, lightest, heaviest;
  int missing, bad_weights; /* a weight is bad unless finite and at least 0 */
} tl_census;

/* Weighted sums of the differences r = x - cut. */
typedef struct {
  double excess, shortfall; /* of max(r, 0) and of max(-r, 0) */
  double above, at, below;  /* of 1 where r is positive, zero and negative */
  double missing;           /* of 1 where r is NaN */
} tl_tally;

/* Buckets 0 to last, in order of value: floor((x - start) scale + 1), held within that range. */
typedef struct {
  double start, scale;
  int last;
} tl_buckets;

typedef struct {
  tl_census (*census)(int n, const double *x, const double *weight);
  /* `cuts` has one value a row, or is NULL to use `cut` for all */
  tl_tally (*tally)(int n, const double *x, const double *weight, const double *cuts, double cut);
  /* Absent and missing values get last + 1. `bucket` needs room for tl_padded(n). */
  void (*classify)(int n, const double *x, const double *weight, tl_buckets buckets, int *bucket);
} tl_sample_kernels;

TL_DECLARE_KERNELS(sample)

#endif
