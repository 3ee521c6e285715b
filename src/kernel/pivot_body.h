#include "kernel/pivot.h"
#include "kernel/vector.h"

#include <math.h>

enum { PIVOT_VECTORS = TL_MAX_LANES / LANES };

KERNEL double pivot_speeds(int n, double least, double *change, const double *residual,
                           double *speed) {
  vec top = splat(0);
  for (int i = 0; i < n; i += LANES) {
    const vec kept = keep_where(vec_abs(load(change + i)) > splat(least), load(change + i));
    const vec own = kept / load(residual + i);
    store(change + i, kept);
    store(speed + i, own);
    top = vec_max(own, top);
  }
  return lane_max(top);
}

KERNEL int pivot_collect(int n, const double *speed, double floor, double ceiling, int *rows,
                         double *next) {
  vec top[PIVOT_VECTORS] = {{0}};
  int count = 0;
  /* Listing a word of rows at a time spares most of the mispredicted branches. */
  for (int first = 0; first < n; first += 64) {
    uint64_t word = 0;
    for (int i = first; i < tl_min(first + 64, n); i += TL_MAX_LANES) {
      UNROLL
      for (int k = 0; k < PIVOT_VECTORS; k++) {
        const vec own = load(speed + i + k * LANES);
        const mask fast = own > splat(floor);
        top[k] = vec_max(keep_where(~fast, own), top[k]);
        word |= (uint64_t)lane_bits(fast & (own <= splat(ceiling))) << (i - first + k * LANES);
      }
    }
    count = append_lanes(word, first, rows, count);
  }
  UNROLL
  for (int k = 1; k < PIVOT_VECTORS; k++) top[0] = vec_max(top[k], top[0]);
  *next = lane_max(top[0]);
  return count;
}

KERNEL void pivot_shift(int n, double step, const double *change, const double *nudge,
                        double *residual) {
  for (int i = 0; i < n; i += LANES) {
    const vec old = load(residual + i), gap = times_sign(old - step * load(change + i), old);
    store(residual + i, times_sign(choose(gap > splat(TL_VANISHED), gap, load(nudge + i)), old));
  }
}

KERNEL int pivot_within(int n, const double *residual, double radius, int *rows) {
  int count = 0;
  for (int i = 0; i < n; i += LANES)
    count = append_lanes(lane_bits(vec_abs(load(residual + i)) < splat(radius)), i, rows, count);
  return count;
}

/* `vectors` vectors of edges at once, to hide the latency of the two running sums. */
INLINE void update_some_edges(const tl_edges *edges, int first, int vectors, const double *factor,
                              const double *direction, const double *gradient) {
  vec own[4], square[4] = {{0}}, rate[4] = {{0}};
  UNROLL
  for (int v = 0; v < vectors; v++) own[v] = load(factor + first + v * LANES);
  double *const *component = edges->component;
  for (int k = 0, p = edges->p; k < p; k++) {
    double *at = component[k] + first;
    const vec along = splat(direction[k]), slope = splat(gradient[k]);
    UNROLL
    for (int v = 0; v < vectors; v++) {
      const vec updated = load(at + v * LANES) - along * own[v];
      store(at + v * LANES, updated);
      square[v] += updated * updated;
      rate[v] += slope * updated;
    }
  }
  UNROLL
  for (int v = 0; v < vectors; v++) {
    store(edges->square + first + v * LANES, square[v]);
    store(edges->rate + first + v * LANES, rate[v]);
  }
}

KERNEL void pivot_update_edges(const tl_edges *edges, const double *factor, const double *direction,
                               const double *gradient) {
  int j = 0;
  for (; j + 3 * LANES <= edges->width && j + 2 * LANES < edges->p; j += 3 * LANES)
    update_some_edges(edges, j, 3, factor, direction, gradient);
  for (; j < edges->p; j += LANES) update_some_edges(edges, j, 1, factor, direction, gradient);
}

KERNEL int pivot_steepest(const tl_edges *edges, const double *lo, const double *hi,
                          double tolerance) {
  vec best = splat(tolerance * tolerance), where = splat(-1), index = splat(0);
  UNROLL
  for (int k = 0; k < LANES; k++) index[k] = k;
  for (int j = 0; j < edges->p; j += LANES, index += LANES) {
    const vec rate = load(edges->rate + j);
    const vec gain = vec_max(rate + load(lo + j), -rate - load(hi + j));
    const vec score = gain * vec_abs(gain) / load(edges->square + j); /* NaN in the padding */
    where = choose(score > best, index, where);
    best = vec_max(score, best);
  }
  return (int)where[__builtin_ctz(lane_bits(best == splat(lane_max(best))))];
}

KERNEL void pivot_normalise(int n, int p, double *const *z, double *length, double *reciprocal) {
  for (int i = 0; i < n; i += LANES) {
    vec square = splat(0);
    for (int j = 0; j < p; j++) square += load(z[j] + i) * load(z[j] + i);
    const vec root = vec_sqrt(square), scale = keep_where(root > splat(0), 1 / root);
    for (int j = 0; j < p; j++) store(z[j] + i, load(z[j] + i) * scale);
    store(length + i, root);
    store(reciprocal + i, scale);
  }
}

const tl_pivot_kernels KERNELS(pivot) = {.speeds = pivot_speeds,
                                         .collect = pivot_collect,
                                         .shift = pivot_shift,
                                         .within = pivot_within,
                                         .update_edges = pivot_update_edges,
                                         .steepest = pivot_steepest,
                                         .normalise = pivot_normalise};
