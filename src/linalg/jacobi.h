/* Eigenvalues and eigenvectors of small symmetric matrices, by cyclic Jacobi rotations. */
#ifndef TL_LINALG_JACOBI_H
#define TL_LINALG_JACOBI_H

#include "base/context.h"

/* Reads the lower triangle of the finite p x p matrix `a`. `values` fall, and the columns of
 * `vectors` follow them. It takes about 30 p^3 operations. */
void tl_jacobi_eigen(tl_context *context, const tl_matrix *a, double *values, double *vectors);

#endif
