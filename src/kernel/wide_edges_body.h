#include "kernel/vector.h"
#include "kernel/wide_edges.h"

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

const tl_wide_edges_kernels KERNELS(wide_edges) = {.update = wide_edges_update};
