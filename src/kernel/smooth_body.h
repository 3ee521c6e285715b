#include "kernel/smooth_loops.h"

INLINE vec clipped_shape(vec u, vec *derivative) {
  *derivative = keep_where(vec_abs(u) < splat(1), splat(1));
  return vec_min(vec_max(u, splat(-1)), splat(1));
}

KERNEL void clipped_scores(const tl_smooth_rows *rows, double step, const double *change,
                           double *score) {
  smooth_scores_with(clipped_shape, rows, step, change, score);
}

KERNEL tl_line_point clipped_along(const tl_smooth_rows *rows, double step, const double *change) {
  return smooth_along_with(clipped_shape, rows, step, change);
}

KERNEL void smooth_centre_slopes(const tl_smooth_rows *given) {
  const tl_smooth_rows rows = *given;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec lo = load(rows.mid + i), hi = load(rows.half + i);
    store(rows.mid + i, (hi + lo) / 2);
    store(rows.half + i, (hi - lo) / 2);
  }
}

INLINE vec curvature_in_support(const tl_smooth_rows *rows, int i) {
  const vec sharpness = load(rows->sharpness + (i & rows->varies));
  const mask inside = vec_abs(load(rows->residual + i) * sharpness) <= splat(1);
  return keep_where(inside, load(rows->half + (i & rows->varies)) * sharpness);
}

KERNEL double smooth_set_bandwidth(const tl_smooth_rows *given, double bandwidth,
                                   const double *spread, int n) {
  const tl_smooth_rows rows = *given;
  vec total = splat(0);
  for (int i = 0; i < rows.n; i += LANES) {
    vec sharpness = splat(1 / bandwidth);
    if (spread && i < n) sharpness /= vec_max(load_first(spread + i, n - i, 1), splat(1e-8));
    store(rows.sharpness + (i & rows.varies), sharpness);
    total += curvature_in_support(&rows, i);
  }
  return lane_sum(total);
}

KERNEL int smooth_list_support(const tl_smooth_rows *given, int *near) {
  const tl_smooth_rows rows = *given;
  int count = 0;
  for (int first = 0; first < rows.n; first += 64) {
    uint64_t word = 0;
    for (int i = first; i < tl_min(rows.n, first + 64); i += LANES)
      word |= (uint64_t)lane_bits(curvature_in_support(&rows, i) > splat(0)) << (i - first);
    count = append_lanes(word, first, near, count);
  }
  return count;
}

const tl_smooth_kernels KERNELS(smooth) = {.uniform = {clipped_scores, clipped_along},
                                           .centre_slopes = smooth_centre_slopes,
                                           .set_bandwidth = smooth_set_bandwidth,
                                           .list_support = smooth_list_support};
