#include "kernel/ramp.h"
#include "kernel/vector.h"

/* The weights of `count` rows from i; lanes past the end weigh nothing. */
INLINE vec ramp_weights(const double *weight, int i, int count) {
  static const double ones[TL_MAX_LANES] = {1, 1, 1, 1, 1, 1, 1, 1};
  return load_first(weight ? weight + i : ones, count, 0);
}

INLINE vec ramp_score(const tl_ramp_loss *ramp, int i, int count, vec r, vec *curvature) {
  const vec weight = ramp_weights(ramp->weight, i, count);
  const vec rate = choose(r > splat(0), splat(ramp->above), splat(ramp->below));
  const vec free = rate * r + (ramp->shift ? load_first(ramp->shift + i, count, 0) : splat(0));
  const vec clipped = vec_min(splat(ramp->hi), vec_max(splat(ramp->lo), free));
  *curvature = keep_where(clipped == free, weight * rate);
  return weight * clipped;
}

KERNEL double ramp_scores(const tl_ramp_loss *shape, int n, const double *r, double *score,
                          double *curvature) {
  const tl_ramp_loss ramp = *shape;
  vec size = {0};
  for (int i = 0; i < n; i += LANES) {
    vec bend;
    const vec value = ramp_score(&ramp, i, n - i, load_first(r + i, n - i, 0), &bend);
    store_first(score + i, n - i, value);
    store_first(curvature + i, n - i, bend);
    size += vec_abs(value);
  }
  return lane_sum(size);
}

KERNEL tl_bend ramp_along(const tl_ramp_loss *shape, int n, const double *r, const double *z,
                          double t) {
  const tl_ramp_loss ramp = *shape;
  vec slope = {0}, curve = {0};
  for (int i = 0; i < n; i += LANES) {
    const vec step = load_first(z + i, n - i, 0);
    vec bend;
    slope -= step * ramp_score(&ramp, i, n - i, load_first(r + i, n - i, 0) - t * step, &bend);
    curve += bend * step * step;
  }
  return (tl_bend){lane_sum(slope), lane_sum(curve)};
}

KERNEL void ramp_moments(int n, const double *v, const double *weight, double about,
                         double sums[2]) {
  vec first[4] = {{0}}, second[4] = {{0}};
  int i = 0;
  for (; i + 4 * LANES <= n; i += 4 * LANES) {
    UNROLL
    for (int k = 0; k < 4; k++) {
      const vec away = load(v + i + k * LANES) - about;
      const vec weighted = weight ? away * load(weight + i + k * LANES) : away;
      first[k] += weighted;
      second[k] += weighted * away;
    }
  }
  for (; i < n; i += LANES) {
    const vec away = load_first(v + i, n - i, about) - about;
    const vec weighted = away * ramp_weights(weight, i, n - i);
    first[0] += weighted;
    second[0] += weighted * away;
  }
  sums[0] = lane_sum((first[0] + first[1]) + (first[2] + first[3]));
  sums[1] = lane_sum((second[0] + second[1]) + (second[2] + second[3]));
}

KERNEL void ramp_rescale(int n, const double *v, double center, double factor, double *out) {
  int i = 0;
  for (; i + LANES <= n; i += LANES) store(out + i, (load(v + i) - center) * factor);
  for (; i < n; i++) out[i] = (v[i] - center) * factor;
}

const tl_ramp_kernels KERNELS(ramp) = {
    .scores = ramp_scores, .along = ramp_along, .moments = ramp_moments, .rescale = ramp_rescale};
