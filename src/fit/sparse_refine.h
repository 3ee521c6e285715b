/* Iterative refinement of a sparse fit, in its coefficients and its duals (after Gleixner, Steffy
 * and Wolter 2016).
 *
 * One solve resolves about 13 digits of the residuals and 8 of the duals, as X'DX squares them.
 * Outliers and uneven weights take more. So the problem is posed again for the change from the last
 * answer, with residuals and slopes cut off at the distance that is still in doubt. Rows that are
 * settled then cost the others no digits. */
#ifndef TL_FIT_SPARSE_REFINE_H
#define TL_FIT_SPARSE_REFINE_H

#include "fit/sparse_check.h"

/* Improves `fit`, on which tl_sparse_check() gave `verdict`, until it passes that check.
 * TL_NUMERICAL_FAILURE if it does not. */
tl_status tl_sparse_refine(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, tl_verdict verdict, tl_solution *fit);

#endif
