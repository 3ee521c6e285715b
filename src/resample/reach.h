/* The rows that a fitted plane can cross when it moves by no more than a given distance.
 *
 * Distance is measured where X has orthonormal columns. There |x_i'd| <= |x_i| |d|, so a row whose
 * residual exceeds |x_i| times the distance keeps its side, and needs no check. */
#ifndef TL_RESAMPLE_REACH_H
#define TL_RESAMPLE_REACH_H

#include "base/context.h"

typedef struct {
  tl_matrix transform;  /* the upper triangle T for which X T has orthonormal columns */
  const double *length; /* |x_i| */
} tl_metric;

/* False if the columns are dependent. */
bool tl_metric_init(tl_context *context, const tl_matrix *x, tl_metric *metric);

double tl_metric_distance(tl_context *context, const tl_metric *metric, const double *from,
                          const double *to);

/* The number of rows within reach of a move of `distance`; they go to `rows`, unless it is NULL. */
int tl_rows_within(const tl_metric *metric, int n, const double *residuals, double distance,
                   int *rows);

#endif
