/* Approximate fits that bring a plane near the answer, and say which rows are still in doubt. Each
 * improves `coef` in place. */
#ifndef TL_FIT_APPROACH_H
#define TL_FIT_APPROACH_H

#include "solver/split.h"

/* The band that holds about `rows` rows round a given plane, from a sample. */
tl_doubt tl_doubt_round(tl_context *context, const tl_scene *scene, const double *coef,
                        double rows);

/* Smooths the loss of all the rows, and leaves their residuals in the context. Unless TL_OK, `coef`
 * is as it was. */
tl_status tl_approach_by_smoothing(tl_context *context, const tl_scene *scene, double tail,
                                   double *coef, tl_doubt *out);

typedef struct {
  int size;
  double tail, rows_kept;
  /* For a scene that cannot be smoothed. */
  tl_status (*solve_exactly)(tl_context *context, const tl_scene *scene, tl_solution *out);
} tl_pilot;

/* Fits a sample of the rows, and may give the scene a spread, which lives in the context. If that
 * fails, returns false with `coef` as it was. */
bool tl_approach_by_pilot(tl_context *context, tl_scene *scene, const tl_pilot *pilot, double *coef,
                          tl_doubt *out);

#endif
