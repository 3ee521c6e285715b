/* The Markov chain marginal bootstrap (He and Hu 2002; Kocherginsky, He and Mu 2005). A step solves
 * for one coefficient, with the others held, against a resampled sum of that column's scores. */
#ifndef TL_RESAMPLE_MCMB_H
#define TL_RESAMPLE_MCMB_H

#include "base/context.h"

typedef struct {
  tl_matrix x;                     /* orthonormal columns, weights multiplied in */
  const double *residuals, *duals; /* n x levels, of the fits */
  const double *tau;
  int levels, replicates;
  uint64_t seed;
} tl_mcmb;

/* `moves` is p x levels x replicates: each replicate less the fit. The levels share their draws. */
tl_status tl_mcmb_run(tl_context *context, const tl_mcmb *plan, double *moves);

#endif
