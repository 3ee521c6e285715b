#include "kernel/sample.h"
#include "kernel/vector.h"

#include <float.h>
#include <math.h>

typedef int sample_integers __attribute__((vector_size(sizeof(int) * LANES)));

typedef struct {
  vec least, greatest, lightest, heaviest, mass, error;
  mask count, missing, bad_weights; /* negated, since a true lane is -1 */
} census_lanes;

INLINE mask is_number(vec x) { return vec_abs(x) >= splat(0); }

INLINE void census_step(census_lanes *seen, vec x, vec w, bool weighted) {
  const mask known = is_number(x), weighs = w > 0, present = known & weighs;
  seen->count += present;
  seen->missing += weighs & ~known;
  if (weighted) {
    const vec term = keep_where(present, w), total = seen->mass + term, added = total - seen->mass;
    seen->error += (seen->mass - (total - added)) + (term - added);
    seen->mass = total;
    seen->lightest = vec_min(choose(present, w, splat(INFINITY)), seen->lightest);
    seen->heaviest = vec_max(term, seen->heaviest);
    seen->bad_weights += ~((w >= 0) & (w <= DBL_MAX));
    x = choose(present, x, splat(NAN));
  }
  seen->least = vec_min(x, seen->least);
  seen->greatest = vec_max(x, seen->greatest);
}

KERNEL tl_census sample_census(int n, const double *x, const double *weight) {
  census_lanes seen = {
      .least = splat(INFINITY), .greatest = splat(-INFINITY), .lightest = splat(INFINITY)};
  int i = 0;
  if (weight)
    for (; i + LANES <= n; i += LANES) census_step(&seen, load(x + i), load(weight + i), true);
  else
    for (; i + LANES <= n; i += LANES) census_step(&seen, load(x + i), splat(1), false);
  if (i < n) {
    const vec w = weight ? load_first(weight + i, n - i, 0) : splat(1);
    census_step(&seen, load_first(x + i, n - i, NAN), w, weight != NULL);
  }
  tl_census census = {.least = -lane_max(-seen.least),
                      .greatest = lane_max(seen.greatest),
                      .lightest = weight ? -lane_max(-seen.lightest) : 1,
                      .heaviest = weight ? lane_max(seen.heaviest) : 1};
  for (int k = 0; k < LANES; k++) {
    census.count -= (int)seen.count[k];
    census.missing -= (int)seen.missing[k];
    census.bad_weights -= (int)seen.bad_weights[k];
    tl_sum_merge(&census.mass, (tl_sum){seen.mass[k], seen.error[k]});
  }
  if (!weight) {
    census.missing = n - census.count;
    census.mass.rounded = census.count;
  }
  return census;
}

typedef struct {
  vec excess, shortfall, above, at, below, missing;
} tally_lanes;

INLINE void tally_step(tally_lanes *sum, vec r, vec w) {
  const vec weighted = w * r; /* NaN only where r is, or is infinite and absent: both add 0 */
  sum->excess += vec_max(weighted, splat(0));
  sum->shortfall -= vec_min(weighted, splat(0));
  sum->above += keep_where(r > 0, w);
  sum->at += keep_where(r == 0, w);
  sum->below += keep_where(r < 0, w);
  sum->missing += keep_where(~is_number(r), w);
}

KERNEL tl_tally sample_tally(int n, const double *x, const double *weight, const double *cuts,
                             double cut) {
  tally_lanes sum = {.excess = {0}};
  const vec shared = splat(cut);
  int i = 0;
  for (; i + LANES <= n; i += LANES)
    tally_step(&sum, load(x + i) - (cuts ? load(cuts + i) : shared),
               weight ? load(weight + i) : splat(1));
  if (i < n) {
    double ones[LANES];
    store(ones, splat(1));
    tally_step(&sum, load_first(x + i, n - i, 0) - (cuts ? load_first(cuts + i, n - i, 0) : shared),
               load_first(weight ? weight + i : ones, n - i, 0));
  }
  return (tl_tally){lane_sum(sum.excess), lane_sum(sum.shortfall), lane_sum(sum.above),
                    lane_sum(sum.at),     lane_sum(sum.below),     lane_sum(sum.missing)};
}

INLINE void classify_step(vec x, const double *weight, int count, tl_buckets buckets, int *bucket) {
  if (weight) x = choose(load_first(weight, count, 0) > 0, x, splat(NAN));
  const vec place = vec_max((x - buckets.start) * buckets.scale + 1, splat(0));
  const vec held =
      choose(is_number(x), vec_min(place, splat(buckets.last)), splat(buckets.last + 1));
  const sample_integers whole = __builtin_convertvector(held, sample_integers);
  memcpy(bucket, &whole, sizeof whole);
}

KERNEL void sample_classify(int n, const double *x, const double *weight, tl_buckets buckets,
                            int *bucket) {
  int i = 0;
  for (; i + LANES <= n; i += LANES)
    classify_step(load(x + i), weight ? weight + i : NULL, LANES, buckets, bucket + i);
  if (i < n)
    classify_step(load_first(x + i, n - i, 0), weight ? weight + i : NULL, n - i, buckets,
                  bucket + i);
}

const tl_sample_kernels KERNELS(sample) = {
    .census = sample_census, .tally = sample_tally, .classify = sample_classify};
