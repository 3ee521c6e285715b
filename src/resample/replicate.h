/* One bootstrap replicate at one level: its problem, on all rows or on a band, and its solution. */
#ifndef TL_RESAMPLE_REPLICATE_H
#define TL_RESAMPLE_REPLICATE_H

#include "resample/bootstrap.h"
#include "resample/reach.h"

/* What the replicates of one level share. */
typedef struct {
  const tl_bootstrap *plan;
  double tau;
  const double *coef, *scale;
  double crossings; /* rows that a replicate moves across the plane */

  /* The band, if `rows` is not NULL. */
  const int *rows;
  tl_matrix x;
  const double *y;
  const tl_metric *metric;
  double reach;
  const double *outside;      /* 0 in the band; else weight times slope, or, if wild, weight */
  const double *outside_pull; /* their sum, for the effects that leave it alone */
} tl_boot_level;

/* A level without a band. */
tl_boot_level tl_boot_level_new(const tl_bootstrap *plan, int index);

/* Gives the level a band for replicates that move by about `typical`, if that leaves out enough. */
void tl_boot_level_narrow(tl_context *context, tl_boot_level *level, const tl_metric *metric,
                          double typical);

/* The rows' values under a draw: `draw` itself, or new memory. */
const double *tl_replicate_values(tl_context *context, const tl_bootstrap *plan,
                                  const double *draw);

/* The part of the pull that depends on the draw, for `count` of them in one pass: p x count. */
double *tl_replicate_pulls(tl_context *context, const tl_boot_level *level,
                           const double *const *values, int count);

/* `gain` may be NULL. */
tl_status tl_replicate_solve(tl_context *context, const tl_boot_level *level, const double *values,
                             const double *pull, double *coef, double *gain);

#endif
