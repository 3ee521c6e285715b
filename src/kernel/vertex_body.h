#include "kernel/pivot.h"
#include "kernel/vector.h"
#include "kernel/vertex.h"

#include <math.h>

KERNEL void vertex_correct(const tl_vertex_rows *given, const double *excess, double *residual) {
  const tl_vertex_rows rows = *given;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec r = load(residual + i);
    store(residual + i, keep_where(r != splat(0), r - load(excess + i) * load(rows.length + i)));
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

KERNEL void vertex_working_residuals(const tl_vertex_rows *given, const double *residual,
                                     double *out) {
  const tl_vertex_rows rows = *given;
  vec sum = splat(0);
  for (int i = 0; i < rows.n; i += LANES) {
    store(out + i, load(rows.side + i) * load(residual + i) * load(rows.reciprocal + i));
    sum += vec_abs(load(out + i));
  }
  const double total = lane_sum(sum), unit = total > 1e-290 ? rows.n / total : 1;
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

const tl_vertex_kernels KERNELS(vertex) = {.correct = vertex_correct,
                                           .strays = vertex_strays,
                                           .take_sides = vertex_take_sides,
                                           .working_residuals = vertex_working_residuals,
                                           .duals = vertex_duals};
