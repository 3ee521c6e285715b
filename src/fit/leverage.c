#include "fit/leverage.h"

#include "base/random.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>

/* Up to 2 PROJECTIONS columns, the exact product with the triangle T costs no more. */
enum { PROJECTIONS = 16, PROBED_ROWS = 256, RUN = 4 };

static const double MUCH_WIDER = 2.2;

/* Columns M for which the length of x'M is, or estimates, that of x'T. */
static tl_matrix measuring_columns(tl_context *context, const tl_whitening *whitening) {
  const int p = whitening->transform.p;
  if (p <= 2 * PROJECTIONS) return whitening->transform;
  double **columns = tl_columns_new(context, p, PROJECTIONS), *mix = TL_NEW(context, double, p);
  tl_random random = {0};
  for (int k = 0; k < PROJECTIONS; k++) {
    for (int j = 0; j < p; j++) mix[j] = tl_random_bits(&random) & 1 ? 1 : -1;
    tl_unwhiten_step(context, whitening, mix, NULL, columns[k]);
  }
  return tl_matrix_of(columns, p, PROJECTIONS);
}

double *tl_row_spread(tl_context *context, const tl_matrix *x, const tl_whitening *whitening) {
  double *length = TL_NEW(context, double, x->n);
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix by = measuring_columns(context, whitening);
  tl_matrix_product_lengths(context, x, &by, length);
  tl_release(context, mark);
  const double scale = sqrt(x->n / tl_dense(context)->dot(x->n, length, length));
  tl_matrix_combine(context, &(tl_matrix){x->n, 1, &(const double *){length}}, 1, &scale, NULL,
                    length);
  return length;
}

/* The spread that a Gaussian row exceeds about once in 100,000, the projections' noise included. */
static double unusual_spread(int p) {
  const double freedom = p <= 2 * PROJECTIONS ? p : 1 / (1.0 / p + 1.0 / PROJECTIONS);
  return sqrt(1.2 + 4 * sqrt(2 / freedom) + 10 / freedom);
}

static int count_wider(tl_context *context, const tl_matrix *x, const tl_whitening *whitening,
                       double limit) {
  const tl_mark mark = tl_mark_now(context);
  const double *spread = tl_row_spread(context, x, whitening);
  int count = 0;
  for (int i = 0; i < x->n; i++) count += spread[i] > limit;
  tl_release(context, mark);
  return count;
}

bool tl_leverage_varies(tl_context *context, const tl_columns_used *used) {
  return used->has_rare_rows || count_wider(context, &used->head, &used->whitening,
                                            MUCH_WIDER * unusual_spread(used->head.p)) > 0;
}

bool tl_density_varies(tl_context *context, const tl_matrix *x, const tl_whitening *curvature) {
  const tl_mark mark = tl_mark_now(context);
  const int runs = tl_min(x->n, PROBED_ROWS + 4 * x->p) / RUN;
  int *rows = TL_NEW(context, int, runs *RUN);
  for (int k = 0; k < runs; k++)
    for (int m = 0; m < RUN; m++) rows[k * RUN + m] = (int)((int64_t)(x->n - RUN) * k / runs) + m;
  const tl_matrix probe = tl_matrix_rows(context, x, rows, runs * RUN);
  const int wider = count_wider(context, &probe, curvature, unusual_spread(x->p));
  tl_release(context, mark);
  return wider > RUN + 1;
}
