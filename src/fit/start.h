/* A rough plane, and whether ties are heavy, from the head: the sample in fit/columns.h. */
#ifndef TL_FIT_START_H
#define TL_FIT_START_H

#include "fit/columns.h"

/* Least squares on the head, with outlying responses pulled in. The same for every level. */
typedef struct {
  double *coef, *lift; /* lift: the change that raises every fitted value by about 1 */
  const double *y;
  double *residual; /* of the head's rows */
  double commonest; /* about the share of the rows that have the commonest value of y */
} tl_initial_fit;

tl_initial_fit tl_initial_fit_of(tl_context *context, const tl_columns_used *used);

/* The quantile level that the slopes amount to. */
double tl_implied_level(const tl_columns_used *used, const tl_slopes *slopes);

/* The least-squares plane, lifted to that level. */
void tl_rough_plane(tl_context *context, const tl_columns_used *used, const tl_initial_fit *initial,
                    double level, double *coef);

/* Solves the head exactly, improving `coef`. Returns the share of the rows on the plane found, or 0
 * if they are not many more than it must pass through. */
double tl_share_on_plane(tl_context *context, const tl_columns_used *used,
                         const tl_initial_fit *initial, const tl_slopes *slopes, double *coef);

/* y plus a tiny amount that differs from row to row, and is the same on every call. */
const double *tl_break_ties(tl_context *context, const double *y, int n);

#endif
