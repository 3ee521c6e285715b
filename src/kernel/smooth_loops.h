/* The two loops of a tl_smoother, for a shape that is inlined into them. */
#ifndef TL_KERNEL_SMOOTH_LOOPS_H
#define TL_KERNEL_SMOOTH_LOOPS_H

#include "kernel/smooth.h"
#include "kernel/vector.h"

/* Returns K(u), and sets its derivative. */
typedef vec (*smooth_shape)(vec u, vec *derivative);

INLINE void smooth_scores_with(smooth_shape shape, const tl_smooth_rows *given, double step,
                               const double *change, double *score) {
  const tl_smooth_rows rows = *given;
  for (int i = 0; i < rows.n; i += LANES) {
    const vec r = load(rows.residual + i) - step * load(change + i);
    vec derivative;
    const vec level = shape(r * load(rows.sharpness + (i & rows.varies)), &derivative);
    store(rows.residual + i, r);
    store(score + i,
          load(rows.mid + (i & rows.varies)) + load(rows.half + (i & rows.varies)) * level);
  }
}

INLINE tl_line_point smooth_along_with(smooth_shape shape, const tl_smooth_rows *rows, double step,
                                       const double *change) {
  vec fall = splat(0), curvature = splat(0);
  for (int i = 0; i < rows->n; i += LANES) {
    const vec z = load(change + i), sharpness = load(rows->sharpness + (i & rows->varies)),
              half = load(rows->half + (i & rows->varies));
    vec derivative;
    const vec level = shape((load(rows->residual + i) - step * z) * sharpness, &derivative);
    fall += z * (load(rows->mid + (i & rows->varies)) + half * level);
    curvature += (z * half) * (z * sharpness * derivative);
  }
  return (tl_line_point){lane_sum(fall), lane_sum(curvature)};
}

#endif
