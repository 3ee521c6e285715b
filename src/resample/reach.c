#include "resample/reach.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"

#include <math.h>

/* Covers the rounding in lengths, which is below the inverse of the alias tolerance in ulps. */
static const double LENGTH_MARGIN = 1.001;

bool tl_metric_init(tl_context *context, const tl_matrix *x, tl_metric *metric) {
  const int n = x->n, p = x->p;
  const tl_whitening whitening = tl_whiten(context, x, NULL);
  if (whitening.rank < p) return false;

  double *length = TL_NEW(context, double, n);
  tl_matrix_product_lengths(context, x, &whitening.transform, length);
  for (int i = 0; i < n; i++) length[i] *= LENGTH_MARGIN;
  *metric = (tl_metric){whitening.transform, length};
  return true;
}

double tl_metric_distance(tl_context *context, const tl_metric *metric, const double *from,
                          const double *to) {
  const tl_mark mark = tl_mark_now(context);
  double *move = TL_CLONE(context, double, to, metric->transform.p), distance = 0;
  tl_dense(context)->add_scaled(metric->transform.p, -1, from, move);
  for (int j = metric->transform.p - 1; j >= 0; j--) {
    const double *column = metric->transform.column[j], coordinate = move[j] / column[j];
    tl_dense(context)->add_scaled(j, -coordinate, column, move);
    distance = hypot(distance, coordinate);
  }
  tl_release(context, mark);
  return distance;
}

int tl_rows_within(const tl_metric *metric, int n, const double *residuals, double distance,
                   int *rows) {
  int count = 0;
  for (int i = 0; i < n; i++) {
    const bool within = fabs(residuals[i]) <= distance * metric->length[i];
    if (rows && within) rows[count] = i;
    count += within;
  }
  return count;
}
