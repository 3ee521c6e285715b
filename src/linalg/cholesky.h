/* Cholesky factors A = R'R of column-major p x p matrices; safe in threads. */
#ifndef TL_LINALG_CHOLESKY_H
#define TL_LINALG_CHOLESKY_H

#include "base/context.h"

/* Overwrites the upper triangle of `a` with R, and the lower with zeros. A column whose pivot is
 * at most `tolerance` times its diagonal entry is left out: its row and column of R are zero, and
 * the solves give it zero. Returns the number of columns kept. */
int tl_cholesky_factor(tl_context *context, int p, double tolerance, double *a);

/* v = R'^-1 v */
void tl_cholesky_forward(const tl_context *context, int p, const double *factor, double *v);

/* v = R^-1 v */
void tl_cholesky_backward(const tl_context *context, int p, const double *factor, double *v);

/* v = A^-1 v */
void tl_cholesky_solve(const tl_context *context, int p, const double *factor, double *v);

/* inverse = A^-1 */
void tl_cholesky_invert(const tl_context *context, int p, const double *factor, double *inverse);

#endif
