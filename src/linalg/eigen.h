/* Eigenvalues and eigenvectors of symmetric matrices, for code that runs in threads and so cannot
 * call LAPACK: Householder's reduction to tridiagonal form, then QR steps with Wilkinson's shift
 * (Golub and Van Loan, Matrix Computations, section 8.3). */
#ifndef TL_LINALG_EIGEN_H
#define TL_LINALG_EIGEN_H

#include "base/context.h"

/* `a` is p x p and finite, with both triangles filled. `values` rise, and the columns of `vectors`
 * follow them. Without `vectors`, which may be NULL, it takes a sixth of the operations. */
void tl_symmetric_eigen(tl_context *context, int p, const double *a, double *values,
                        double *vectors);

/* out = V diag(values) V', the matrix that has them. */
void tl_compose_eigen(tl_context *context, int p, const double *values, const double *vectors,
                      double *out);

#endif
