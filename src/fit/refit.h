/* Many levels, fitted again and again while the responses and weights settle. One pass screens the
 * rows for all the levels, and a bound takes the place of each level's check. With z_i the white
 * row, a step d changes its residual by at most |z_i| |d|. So if the rows set aside lie further
 * than |z_i| times a radius from the plane, a step within that radius leaves them on their sides.
 */
#ifndef TL_FIT_REFIT_H
#define TL_FIT_REFIT_H

#include "base/context.h"

typedef struct tl_refit tl_refit;

/* Borrows `x`, which must be finite, and the `count` levels. */
tl_refit *tl_refit_new(tl_context *context, const tl_matrix *x, const double *tau, int count);

/* Moves each column of the p x count `planes` to an optimum at its level. An aliased column gets
 * the coefficient 0. It is quickest if no step is much longer than the one before. */
tl_status tl_refit_levels(tl_context *context, tl_refit *refit, const double *y,
                          const double *weight, double *planes);

#endif
