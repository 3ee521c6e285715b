/* What the head of a problem says about its answer: a rough plane, and whether ties are heavy. */
#ifndef TL_DRIVER_START_H
#define TL_DRIVER_START_H

#include "driver/columns.h"

/* Least squares on the head, with outlying responses pulled in. The same for every level. */
typedef struct {
  double *coef, *lift;  /* lift: the change that raises every fitted value by about 1 */
  double *y, *residual; /* of the head's rows */
  bool repeats;         /* some value of y is common */
} tl_outline;

tl_outline tl_outline_head(tl_context *context, const tl_columns_used *used);

/* The quantile level that the slopes amount to. */
double tl_implied_level(const tl_columns_used *used, const tl_slopes *slopes);

/* The least-squares plane, lifted to that level. */
void tl_rough_plane(tl_context *context, const tl_columns_used *used, const tl_outline *outline,
                    double level, double *coef);

/* Solves the head exactly from `coef`. True, with `coef` improved, if the plane found passes
 * through many more rows than it must. */
bool tl_plane_is_crowded(tl_context *context, const tl_columns_used *used,
                         const tl_outline *outline, const tl_slopes *slopes, double *coef);

/* y plus a tiny amount that differs from row to row, and is the same on every call. */
const double *tl_break_ties(tl_context *context, const double *y, int n);

#endif
