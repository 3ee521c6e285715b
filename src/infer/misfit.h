/* Where the plane only approximates a curved quantile, independent scores have the covariance
 * sum_i psi_i^2 z_i z_i' (Angrist, Chernozhukov and Fernandez-Val 2006), not tau (1 - tau) I. */
#ifndef TL_INFER_MISFIT_H
#define TL_INFER_MISFIT_H

#include "infer/equations.h"

/* The p x p symmetric root of the ratio of the two, taken as 1 along each axis where it does not
 * exceed 1 by `threshold` standard deviations. NULL if that is so of all. `given` is the `tail` of
 * tl_bread_request. */
double *tl_misfit_root(tl_context *context, const tl_equations *equations, double threshold,
                       const double *given);

#endif
