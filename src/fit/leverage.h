/* How much each row's fitted value varies, relative to a typical row's. */
#ifndef TL_FIT_LEVERAGE_H
#define TL_FIT_LEVERAGE_H

#include "fit/columns.h"

/* The length of each row of X T, scaled to a mean square of 1. One pass: exact for few columns,
 * and from random projections for many. */
double *tl_row_spread(tl_context *context, const tl_matrix *x, const tl_whitening *whitening);

/* Does the head hold rows so influential that finding them all costs less than repairs would? */
bool tl_leverage_varies(tl_context *context, const tl_columns_used *used);

/* Does the density at the plane vary so much between rows of x that their errors do? */
bool tl_density_varies(tl_context *context, const tl_matrix *x, const tl_whitening *curvature);

#endif
