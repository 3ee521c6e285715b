#include "kernel/vector.h"
#include "kernel/wide_edges.h"

#include <math.h>

/* Four components at a time, read along their length, so that the sums are stored seldom. */
INLINE void update_components(const tl_edges *edges, int first, int count, const double *factor,
                              const double *direction, const double *gradient) {
  double *component[4], *squares = edges->square, *rates = edges->rate;
  vec along[4], slope[4];
  UNROLL
  for (int k = 0; k < count; k++) {
    component[k] = edges->component[first + k];
    along[k] = splat(direction[first + k]);
    slope[k] = splat(gradient[first + k]);
  }
  for (int j = 0, width = edges->width; j < width; j += LANES) {
    const vec own = load(factor + j);
    vec square = load(squares + j), rate = load(rates + j);
    UNROLL
    for (int k = 0; k < count; k++) {
      const vec entry = load(component[k] + j) - along[k] * own;
      store(component[k] + j, entry);
      square += entry * entry;
      rate += slope[k] * entry;
    }
    store(squares + j, square);
    store(rates + j, rate);
  }
}

KERNEL void wide_edges_update(const tl_edges *edges, const double *factor, const double *direction,
                              const double *gradient) {
  int k = 0;
  for (; k + 4 <= edges->p; k += 4) update_components(edges, k, 4, factor, direction, gradient);
  for (; k < edges->p; k++) update_components(edges, k, 1, factor, direction, gradient);
}

KERNEL bool wide_edges_adopt(const tl_sided_rows *rows, double zero, double *fresh) {
  unsigned changed = 0;
  for (int i = 0; i < rows->n; i += LANES) {
    const int left = rows->n - i;
    const vec old = load_first(rows->residual + i, left, INFINITY),
              raw = load_first(fresh + i, left, 0);
    const mask on_plane = vec_abs(raw) <= zero, sided = vec_abs(old) < INFINITY;
    const vec kept = times_sign(load_first(rows->nudge + i, left, 0), old);
    const vec now = choose(sided, choose(on_plane, kept, raw), old);
    const vec slope = choose(now > 0, splat(rows->hi), splat(rows->lo));
    const vec weight = rows->weight ? load_first(rows->weight + i, left, 0) : splat(1);
    changed |= lane_bits((now > 0) ^ (old > 0));
    store_first(fresh + i, left, keep_where(~on_plane, raw));
    store_first(rows->residual + i, left, now);
    store_first(rows->dual + i, left, keep_where(sided, weight * slope));
  }
  return changed == 0;
}

const tl_wide_edges_kernels KERNELS(wide_edges) = {.update = wide_edges_update,
                                                   .adopt = wide_edges_adopt};
