#include "kernel/leverage.h"

#include <math.h>

/* Listing a word of rows at a time mispredicts few branches. */
enum { WORD_ROWS = 64 };

KERNEL tl_leverage_sums sum_leverages(int n, const double *roots, const double *counts,
                                      double far) {
  vec squares = splat(0), far_squares = splat(0), largest = splat(0);
  for (int i = 0; i < n; i += LANES) {
    const vec root = load_first(roots + i, n - i, 0), leverage = root * root;
    const vec square = (counts ? load_first(counts + i, n - i, 0) : splat(1)) * leverage * leverage;
    squares += square;
    far_squares += keep_where(leverage > splat(far), square);
    largest = vec_max(leverage, largest);
  }
  return (tl_leverage_sums){lane_sum(squares), lane_sum(far_squares), lane_max(largest)};
}

KERNEL int list_near(tl_range rows, const double *residuals, const double *norms,
                     const double *roots, tl_nearness nearness, int *list) {
  int count = 0;
  for (int first = 0; first < rows.count; first += WORD_ROWS) {
    uint64_t word = 0;
    for (int i = first; i < tl_min(first + WORD_ROWS, rows.count); i += LANES) {
      const int left = rows.count - i;
      const vec remote = nearness.remote * load_first(roots + i, left, 0);
      const vec reach = load_first(norms + i, left, 0) * vec_max(remote, splat(nearness.plain));
      const mask near = vec_abs(load_first(residuals + i, left, NAN)) <= reach;
      word |= (uint64_t)lane_bits(near) << (i - first);
    }
    count = append_lanes(word, rows.from + first, list, count);
  }
  return count;
}

KERNEL int list_side(tl_range rows, const double *residuals, double side, int *list) {
  int count = 0;
  for (int first = 0; first < rows.count; first += WORD_ROWS) {
    uint64_t word = 0;
    for (int i = first; i < tl_min(first + WORD_ROWS, rows.count); i += LANES) {
      const mask beyond = side * load_first(residuals + i, rows.count - i, 0) > splat(0);
      word |= (uint64_t)lane_bits(beyond) << (i - first);
    }
    count = append_lanes(word, rows.from + first, list, count);
  }
  return count;
}

const tl_leverage_kernels KERNELS(leverage) = {
    .sum_leverages = sum_leverages, .list_near = list_near, .list_side = list_side};
