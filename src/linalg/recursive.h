/* Least squares on the first 1, 2, ..., n rows, by Givens rotations. */
#ifndef TL_LINALG_RECURSIVE_H
#define TL_LINALG_RECURSIVE_H

#include "base/context.h"

/* `coef` is p x n. Its columns are zero until the rows have full rank. */
void tl_recursive_least_squares(tl_context *context, const tl_matrix *x, const double *y,
                                double *coef);

#endif
