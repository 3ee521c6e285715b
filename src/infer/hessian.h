/* Powell's kernel estimate of the Hessian, H = sum_i m_i f_i z_i z_i'. Each row's bandwidth is in
 * proportion to the standard error of its fitted value, |H^-1 z_i| (induced smoothing; Brown and
 * Wang 2005), so it follows the spread of the errors and the leverage without a model of either. */
#ifndef TL_INFER_HESSIAN_H
#define TL_INFER_HESSIAN_H

#include "infer/scan.h"

typedef struct {
  tl_scan scan;    /* its near rows are those that may lie within the kernel */
  double *density; /* m_i f_i, at those rows */
  double *hessian; /* p x p */
} tl_kernel_hessian;

/* One over the density at zero, were it the same in every row; NaN if every residual is zero. */
double tl_common_sparsity(tl_context *context, const tl_equations *equations, double widest);

/* For both, `widest` is INFINITY, or the most that a bandwidth may be in units of |H^-1 z_i|.
 * `tail` is as for tl_scan_rows(). */
tl_kernel_hessian tl_estimate_hessian(tl_context *context, const tl_equations *equations,
                                      const tl_bread_settings *settings, double widest,
                                      double *tail);

#endif
