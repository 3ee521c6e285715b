#include "kernel/pivot.h"
#include "kernel/vector.h"
#include "kernel/vertex.h"

#include <math.h>

/* Knuth's two-sum: what the sum loses goes into `error`. */
INLINE void add_exactly(vec term, vec *sum, vec *error) {
  const vec total = *sum + term, absorbed = total - *sum;
  *error += (*sum - (total - absorbed)) + (term - absorbed);
  *sum = total;
}

KERNEL void vertex_basis_residuals(const tl_matrix *x, const double *coef, const double *y,
                                   double *out) {
  for (int i = 0; i < x->n; i += LANES) {
    const int left = x->n - i;
    vec sum = load_first(y + i, left, 0), error = splat(0);
    for (int j = 0; j < x->p; j++) {
      const vec a = load_first(x->column[j] + i, left, 0), b = splat(-coef[j]);
      const vec a_high = leading_bits(a), b_high = leading_bits(b);
      add_exactly(a_high * b_high, &sum, &error);
      add_exactly(a_high * (b - b_high), &sum, &error);
      add_exactly((a - a_high) * b_high, &sum, &error);
      add_exactly((a - a_high) * (b - b_high), &sum, &error);
    }
    store_first(out + i, left, sum + error);
  }
}

KERNEL void vertex_correct(const tl_vertex_rows *given, const double *excess, double noise,
                           double *residual) {
  const tl_vertex_rows rows = *given;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec r = load(residual + i), length = load(rows.length + i);
    const vec exact = r - load(excess + i) * length;
    store(residual + i, keep_where((r != splat(0)) & ~(vec_abs(exact) <= noise * length), exact));
  }
}

KERNEL int vertex_strays(const tl_vertex_rows *given, const double *residual, int *listed) {
  const tl_vertex_rows rows = *given;
  int count = 0;
  for (int i = 0; i < rows.n; i += LANES)
    count = append_lanes(lane_bits(load(rows.side + i) * load(residual + i) < splat(0)), i, listed,
                         count);
  return count;
}

KERNEL int vertex_take_sides(const tl_vertex_rows *given, const double *residual, double least,
                             int *listed) {
  const tl_vertex_rows rows = *given;
  int count = 0;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec r = load(residual + i);
    const mask clear = vec_abs(r) > splat(least);
    store(rows.side + i, choose(clear, times_sign(splat(1), r), load(rows.side + i)));
    count = append_lanes(lane_bits(~clear), i, listed, count);
  }
  return count;
}

/* Makes the mean gap 1, or as much more as keeps the least one above the nudges. */
INLINE double working_unit(double mean, double least) {
  const double lift = 1e20 * TL_NUDGE / least, limit = 1e280 / (mean > 1 ? mean : 1);
  if (!(mean > 1e-290)) return limit;
  return lift * mean < 1 ? 1 / mean : lift < limit ? lift : limit;
}

KERNEL void vertex_working_residuals(const tl_vertex_rows *given, const double *residual,
                                     double *out) {
  const tl_vertex_rows rows = *given;
  vec sum = splat(0), least = splat(INFINITY);
  for (int i = 0; i < rows.n; i += LANES) {
    const vec gap = load(rows.side + i) * load(residual + i) * load(rows.reciprocal + i);
    store(out + i, gap);
    sum += vec_abs(gap);
    least = vec_min(choose(gap > splat(0), gap, least), least);
  }
  const double unit = working_unit(lane_sum(sum) / rows.n, -lane_max(-least));
  for (int i = 0; i < rows.n; i += LANES) {
    const vec side = load(rows.side + i), gap = load(out + i) * unit;
    const vec kept = side * choose(gap > splat(TL_VANISHED), gap, load(rows.nudge + i));
    store(out + i, choose(side * load(rows.length + i) == splat(0), splat(INFINITY), kept));
  }
}

KERNEL void vertex_duals(const tl_vertex_rows *given, double unit, double cap, double *out) {
  const tl_vertex_rows rows = *given;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec side = load(rows.side + i);
    const vec slope = choose(side > splat(0), load(rows.hi + i), load(rows.lo + i));
    const vec dual = choose(vec_abs(slope) == splat(INFINITY), times_sign(splat(cap), slope),
                            slope * unit * load(rows.length + i));
    store(out + i, keep_where(side != splat(0), dual));
  }
}

const tl_vertex_kernels KERNELS(vertex) = {.basis_residuals = vertex_basis_residuals,
                                           .correct = vertex_correct,
                                           .strays = vertex_strays,
                                           .take_sides = vertex_take_sides,
                                           .working_residuals = vertex_working_residuals,
                                           .duals = vertex_duals};
