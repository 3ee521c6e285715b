#include "fit/start.h"

#include "base/random.h"
#include "fit/direct.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "sample/select.h"
#include "solver/rounding.h"
#include "solver/subsample.h"

#include <math.h>
#include <string.h>

enum { PROBES = 96, SLOTS = 1024, FENCE_SAMPLE = 32, FENCE_GROUPS = 3 };

enum { JITTER_TABLE = 2048, JITTER_BLOCK = 128 };

static int head_row(const tl_columns_used *used, int k) {
  return used->head_rows ? used->head_rows[k] : k;
}

/* The share of the commonest value, by hashing a sample. A collision overstates it, which costs
 * only time. */
static double commonest_share(const double *y, int n) {
  uint8_t count[SLOTS] = {0};
  const int stride = tl_block_count(n, PROBES);
  int most = 0;
  for (int i = 0; i < n; i += stride) {
    uint64_t bits;
    memcpy(&bits, y + i, sizeof bits);
    most =
        tl_max(most, ++count[((bits ^ (bits >> 32)) * UINT64_C(0x9e3779b97f4a7c15) >> 32) % SLOTS]);
  }
  return (double)most / tl_block_count(n, stride);
}

/* Fences for outliers: 4 ranges beyond the range that several groups of values all cover, which an
 * outlier widens only if every group has one. */
static void find_fences(const double *y, int n, double *low, double *high) {
  double least_top = INFINITY, greatest_bottom = -INFINITY;
  for (int group = 0; group < FENCE_GROUPS; group++) {
    double top = -INFINITY, bottom = INFINITY;
    for (int k = group; k < FENCE_SAMPLE; k += FENCE_GROUPS) {
      const double value = y[(int64_t)n * k / FENCE_SAMPLE];
      top = value > top ? value : top;
      bottom = value < bottom ? value : bottom;
    }
    least_top = top < least_top ? top : least_top;
    greatest_bottom = bottom > greatest_bottom ? bottom : greatest_bottom;
  }
  *low = greatest_bottom - 4 * fabs(least_top - greatest_bottom);
  *high = least_top + 4 * fabs(least_top - greatest_bottom);
}

/* `v` is overwritten. */
static void regress(tl_context *context, const tl_columns_used *used, double *v, double *coef) {
  double *white = TL_NEW(context, double, used->head.p);
  if (used->head_weight) tl_dense(context)->multiply_each(used->head.n, used->head_weight, v, v);
  tl_matrix_accumulate(context, &used->head, v, coef);
  tl_whiten_gradient(context, &used->whitening, coef, white);
  tl_unwhiten_step(context, &used->whitening, white, NULL, coef);
}

tl_initial_fit tl_initial_fit_of(tl_context *context, const tl_columns_used *used) {
  const int n = used->head.n, p = used->head.p;
  tl_initial_fit initial = {TL_ZEROS(context, double, p), TL_ZEROS(context, double, p),
                            used->head_rows
                                ? tl_vector_rows(context, used->problem.y, used->head_rows, n)
                                : used->problem.y,
                            TL_NEW(context, double, n), 0};
  double *v = initial.residual, low, high;

  initial.commonest = commonest_share(initial.y, n);
  find_fences(initial.y, n, &low, &high);
  for (int k = 0; k < n; k++) {
    const double raised = initial.y[k] > low ? initial.y[k] : low;
    v[k] = raised < high ? raised : high;
  }
  regress(context, used, v, initial.coef);
  for (int k = 0; k < n; k++) v[k] = 1;
  regress(context, used, v, initial.lift);
  tl_matrix_combine(context, &used->head, -1, initial.coef, initial.y, initial.residual);
  return initial;
}

double tl_implied_level(const tl_columns_used *used, const tl_slopes *slopes) {
  double lo = slopes->row_lo ? 0 : slopes->lo, hi = slopes->row_lo ? 0 : slopes->hi;
  for (int k = 0; slopes->row_lo && k < used->head.n; k++) {
    const double stands_for = used->head_weight ? used->head_weight[k] : 1;
    lo += stands_for * tl_slope_lo(slopes, head_row(used, k));
    hi += stands_for * tl_slope_hi(slopes, head_row(used, k));
  }
  const double level = hi / (hi - lo);
  return level >= 0 && level <= 1 ? level : 0.5;
}

void tl_rough_plane(tl_context *context, const tl_columns_used *used, const tl_initial_fit *initial,
                    double level, double *coef) {
  const double rise = tl_rough_quantile(context, initial->residual, used->head.n, level, false);
  for (int j = 0; j < used->head.p; j++) coef[j] = initial->coef[j] + rise * initial->lift[j];
}

double tl_share_on_plane(tl_context *context, const tl_columns_used *used,
                         const tl_initial_fit *initial, const tl_slopes *slopes, double *coef) {
  const int n = used->head.n, p = used->head.p;
  const tl_mark mark = tl_mark_now(context);
  tl_problem head = {used->head, initial->y, *slopes, used->problem.pull};
  if (used->head_rows) {
    head.slopes = tl_slopes_rows(context, slopes, used->head_rows, n);
    head.slopes.weight = tl_inflate(context, head.slopes.weight, used->head_weight, n);
  }
  tl_solution fit = {.coef = TL_NEW(context, double, p), .residuals = TL_NEW(context, double, n)};
  int on_plane = 0;
  if (tl_solve_by_simplex(context, &(tl_screening){.problem = head}, coef, NULL, &fit) == TL_OK) {
    for (int k = 0; k < n; k++) on_plane += fit.residuals[k] == 0;
    memcpy(coef, fit.coef, (size_t)p * sizeof *coef);
  }
  tl_release(context, mark);
  return on_plane > p + 2 + n / 50 ? (double)(on_plane - p) / n : 0;
}

const double *tl_break_ties(tl_context *context, const double *y, int n) {
  double size = 0, *perturbed_y = TL_NEW(context, double, n);
  for (int i = 0; i < n; i += tl_block_count(n, FENCE_SAMPLE)) size += fabs(y[i]) / FENCE_SAMPLE;
  const double spread = tl_response_spread(y, n);
  /* Far below the real gaps, yet far enough above rounding to order a million ties. */
  const double amount = spread > 0 ? 1e-7 * spread + 1e-11 * size : size > 0 ? 1e-7 * size : 1e-100;
  /* Each block of rows takes its own stretch of one table of random numbers. */
  double table[JITTER_TABLE];
  tl_random random = {0};
  for (int k = 0; k < JITTER_TABLE; k++) table[k] = tl_random_uniform(&random) - 0.5;
  for (int block = 0; block < tl_block_count(n, JITTER_BLOCK); block++) {
    const tl_range rows = tl_block(n, JITTER_BLOCK, block);
    const double *stretch = table + tl_random_below(&random, JITTER_TABLE - JITTER_BLOCK);
    const double scale = amount * (1 + tl_random_uniform(&random) / 8);
    tl_dense(context)->combine(&(tl_matrix){rows.count, 1, &stretch}, (tl_range){0, rows.count}, 1,
                               &scale, y + rows.from, perturbed_y + rows.from);
  }
  return perturbed_y;
}
