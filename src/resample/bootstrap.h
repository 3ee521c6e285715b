/* Bootstrap replicates of linear quantile regressions. One draw serves all the levels.
 *
 * The first replicates show how far the plane moves. The rest are solved on the band of rows within
 * that reach (resample/reach.h), the others being summed into the pull, and again on all rows if
 * they move further. So each is an exact fit, and the same at any thread count. */
#ifndef TL_RESAMPLE_BOOTSTRAP_H
#define TL_RESAMPLE_BOOTSTRAP_H

#include "base/problem.h"
#include "resample/variates.h"

/* What the value v that a draw gives to a row does to the problem. For a scheme that samples, v is
 * the number of times that the row was drawn. R/native-resample.R names these, in this order. */
typedef enum {
  TL_BOOT_WEIGHT,   /* multiplies its weight */
  TL_BOOT_WILD,     /* makes its response -2 tau or, if v > tau, 2 (1 - tau) times its `scale` */
  TL_BOOT_GRADIENT, /* takes v `scale` x from the pull */
  TL_BOOT_PIVOT,    /* takes weight (tau - [v < tau]) x from the pull */
  TL_BOOT_PULL      /* none: the draw's p values are the pull */
} tl_boot_effect;

typedef struct {
  tl_problem problem; /* of the slopes only the weights are used; no pull */
  int levels, replicates;
  const double *tau;
  const double *coef; /* p x levels: the fits, near which the replicates lie */

  tl_scheme scheme;
  const double *given; /* size x replicates; if NULL, the draws come from... */
  tl_uniforms shared;  /* ...this, in order, on the calling thread; if it has no `fill`, from... */
  uint64_t seed;       /* ...a stream for each replicate */

  tl_boot_effect effect;
  const int *unit;      /* each row's unit, from 1; NULL if the rows are the units */
  const double *spread; /* optional, for each row: v becomes 1 + spread (v - 1) */
  bool mirrored;        /* v becomes 1 - v */
  const double *scale;  /* n x levels, for the effects that name it */
} tl_bootstrap;

/* `coef` is p x levels x replicates. It is NaN where a replicate does not determine a coefficient.
 * `gain`, levels x replicates or NULL, is how far the objective falls from the fit to there. */
tl_status tl_bootstrap_run(tl_context *context, const tl_bootstrap *plan, double *coef,
                           double *gain);

#endif
