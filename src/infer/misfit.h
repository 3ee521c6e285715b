/* Where the plane only approximates a curved quantile, independent scores have the covariance
 * sum_i psi_i^2 z_i z_i' (Angrist, Chernozhukov and Fernandez-Val 2006), not tau (1 - tau) I. */
#ifndef TL_INFER_MISFIT_H
#define TL_INFER_MISFIT_H

#include "infer/scan.h"

typedef struct {
  const double *gram; /* as tl_scan_rows() sums it */
  bool sampled;       /* is that of a whole table, of which the design is a sample? */
} tl_tail;

/* The p x p symmetric root of the ratio of the two, taken as 1 along each axis where it does not
 * exceed 1 by `threshold` standard deviations. NULL if that is so of all. */
double *tl_misfit_root(tl_context *context, const tl_equations *equations, const tl_scan *scan,
                       tl_tail tail, double threshold);

#endif
