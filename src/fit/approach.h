/* Approximate fits that bring a plane near the answer, and size the band round it. Each improves
 * `coef` in place. */
#ifndef TL_FIT_APPROACH_H
#define TL_FIT_APPROACH_H

#include "solver/split.h"

/* The band that holds about `rows` rows round a given plane, from a sample. */
tl_candidates tl_candidates_round(tl_context *context, const tl_screening *screening,
                                  const double *coef, double rows);

/* Smooths the loss of all the rows, and leaves their residuals in the context. Unless TL_OK, `coef`
 * is as it was. */
tl_status tl_approach_by_smoothing(tl_context *context, const tl_screening *screening, double tail,
                                   double *coef, tl_candidates *out);

typedef struct {
  int size;
  double tail, rows_kept;
  /* For a problem that cannot be smoothed. */
  tl_status (*solve_exactly)(tl_context *context, const tl_screening *screening, tl_solution *out);
} tl_pilot;

/* Fits a sample of the rows, and may set `screening->spread`, which lives in the context. If that
 * fails, returns false with `coef` as it was. */
bool tl_approach_by_pilot(tl_context *context, tl_screening *screening, const tl_pilot *pilot,
                          double *coef, tl_candidates *out);

#endif
