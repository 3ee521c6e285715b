/* One design fitted to many responses. */
#ifndef TL_FIT_RESPONSES_H
#define TL_FIT_RESPONSES_H

#include "base/context.h"
#include "base/problem.h"

/* Column k of the p x y->p array `coef` gets the fit of column k of `y`, as tl_fit() gives it. */
tl_status tl_fit_responses(tl_context *context, const tl_matrix *x, const tl_matrix *y, double tau,
                           double *coef);

#endif
