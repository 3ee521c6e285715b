/* Row by row work for losses that are piecewise quadratic, and for standardising columns. */
#ifndef TL_KERNEL_RAMP_H
#define TL_KERNEL_RAMP_H

#include "base/problem.h"
#include "kernel/dispatch.h"

#include <math.h>

/* A loss given by its derivative, or score. At residual r, row i scores
 *   weight_i * clip(shift_i + rate * r, lo, hi),   the rate being `above` if r > 0, else `below`.
 * An expectile has two rates and no clipping; a smoothed quantile has one rate, and clips. */
typedef struct {
  double above, below, lo, hi;
  const double *shift;  /* NULL: all 0 */
  const double *weight; /* NULL: all 1 */
} tl_ramp_loss;

/* The expectile's loss whose weights and level, `hi`, are those of some tl_quantile_slopes(). */
static inline tl_ramp_loss tl_expectile_loss(const tl_slopes *slopes) {
  return (tl_ramp_loss){2 * slopes->hi, -2 * slopes->lo, -INFINITY, INFINITY, NULL, slopes->weight};
}

/* The first two derivatives of a loss along a line. */
typedef struct {
  double slope, curve;
} tl_bend;

typedef struct {
  /* Each row's score and its derivative. Returns the sum of the scores' sizes. */
  double (*scores)(const tl_ramp_loss *ramp, int n, const double *r, double *score,
                   double *curvature);
  /* The derivatives in t of the loss at the residuals r - t z. */
  tl_bend (*along)(const tl_ramp_loss *ramp, int n, const double *r, const double *z, double t);
  /* The sums of weight * (v - about) and of weight * (v - about)^2; `weight` may be NULL. */
  void (*moments)(int n, const double *v, const double *weight, double about, double sums[2]);
  /* out = (v - center) * factor; `out` may be `v` */
  void (*rescale)(int n, const double *v, double center, double factor, double *out);
} tl_ramp_kernels;

TL_DECLARE_KERNELS(ramp)

#endif
