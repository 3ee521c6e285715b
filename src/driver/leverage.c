#include "driver/leverage.h"

#include "base/random.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>

/* A triangle of twice as many columns costs the same as the projections. */
enum { PROJECTIONS = 16, PROBED_ROWS = 256 };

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

static double *measure(tl_context *context, const tl_matrix *x, const tl_whitening *whitening) {
  double *length = TL_NEW(context, double, x->n);
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix by = measuring_columns(context, whitening);
  tl_matrix_product_lengths(context, x, &by, length);
  tl_release(context, mark);
  return length;
}

static double *to_unit_square(const tl_context *context, double *v, int n) {
  const double scale = sqrt(n / tl_dense(context)->dot(n, v, v));
  tl_dense(context)->combine(&(tl_matrix){n, 1, &(const double *){v}}, (tl_range){0, n}, 1, &scale,
                             NULL, v);
  return v;
}

double *tl_row_spread(tl_context *context, const tl_matrix *x, const tl_whitening *whitening) {
  return to_unit_square(context, measure(context, x, whitening), x->n);
}

/* Normal rows pass this spread, and the projections' noise adds to it, about once in 100,000. */
static double unusual_spread(int p) {
  const double freedom = p <= 2 * PROJECTIONS ? p : 1 / (1.0 / p + 1.0 / PROJECTIONS);
  return sqrt(1.2 + 4 * sqrt(2 / freedom) + 10 / freedom);
}

bool tl_leverage_varies(tl_context *context, const tl_columns_used *used) {
  if (used->has_rare_rows) return true;
  const tl_mark mark = tl_mark_now(context);
  const double *spread = tl_row_spread(context, &used->head, &used->whitening);
  const double unusual = MUCH_WIDER * unusual_spread(used->head.p);
  bool varies = false;
  for (int k = 0; k < used->head.n; k++) varies |= spread[k] > unusual;
  tl_release(context, mark);
  return varies;
}

/* Within a group of like rows, x'H^-1 x is the bandwidth over the number of rows in the band.
 * Smoothing errs by the bandwidth over the root of that number, and sampling by x'H^-1 x times
 * the root of the group's size. */
const double *tl_revised_spread(tl_context *context, const tl_matrix *x, const double *old,
                                const tl_whitening *curvature, bool sampled) {
  double *length = measure(context, x, curvature);
  for (int i = 0; old && i < x->n; i++)
    if (old[i] > 0) length[i] *= sampled ? length[i] / old[i] : sqrt(old[i]);
  return to_unit_square(context, length, x->n);
}

bool tl_density_varies(tl_context *context, const tl_matrix *x, const double *spread,
                       const tl_whitening *curvature) {
  const tl_mark mark = tl_mark_now(context);
  const int count = tl_min(x->n, PROBED_ROWS + 4 * x->p);
  int *rows = TL_NEW(context, int, count);
  for (int k = 0; k < count; k++) rows[k] = (int)((int64_t)x->n * k / count);
  const tl_matrix probe = tl_matrix_rows(context, x, rows, count);
  const double *old = tl_vector_rows(context, spread, rows, count);
  const double *revised = tl_revised_spread(context, &probe, old, curvature, true);
  const double typical = old ? sqrt(tl_dense(context)->dot(count, old, old) / count) : 1;
  int wider = 0;
  for (int k = 0; k < count; k++)
    wider += revised[k] * typical > (old ? MUCH_WIDER * old[k] : unusual_spread(x->p));
  tl_release(context, mark);
  return wider > 1;
}
