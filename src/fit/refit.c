#include "fit/refit.h"

#include "base/threads.h"
#include "fit/fit.h"
#include "kernel/dense.h"
#include "kernel/screen.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"

#include <math.h>
#include <string.h>

enum { WORD_ROWS = 64 };
/* A level's radius is this many times its last step. */
static const double LEEWAY = 3;

struct tl_refit {
  tl_matrix x;
  const double *tau;
  int count, words;
  tl_whitening white;
  double *norms;  /* |z_i| */
  double *radius; /* of each level; NaN while there is none */
  uint64_t *near; /* `words` for each level, with a bit for each row */
  double *pulls;  /* p x count: of the other rows */
  const double *y, *weight;
  double *planes;
};

tl_refit *tl_refit_new(tl_context *context, const tl_matrix *x, const double *tau, int count) {
  const int words = tl_block_count(x->n, WORD_ROWS);
  tl_refit *refit = TL_NEW(context, tl_refit, 1);
  *refit = (tl_refit){*x,
                      tau,
                      count,
                      words,
                      tl_whiten(context, x, NULL),
                      .norms = TL_NEW(context, double, x->n),
                      .radius = TL_NEW(context, double, count),
                      .near = TL_NEW(context, uint64_t, tl_offset(words, count)),
                      .pulls = TL_NEW(context, double, tl_offset(x->p, count))};
  tl_matrix_product_lengths(context, x, &refit->white.transform, refit->norms);
  for (int k = 0; k < count; k++) refit->radius[k] = NAN;
  return refit;
}

static void screen_block(tl_context *worker, const void *data, tl_range rows, double *pulls) {
  const tl_refit *refit = data;
  double *lo = TL_NEW(worker, double, 3 * TL_BLOCK_ROWS), *hi = lo + TL_BLOCK_ROWS;
  uint8_t above[TL_BLOCK_ROWS / 8], below[TL_BLOCK_ROWS / 8];
  int list[TL_BLOCK_ROWS];
  tl_screen_block block = {&refit->x, rows,  refit->y + rows.from, NULL, lo, hi,
                           above,     below, hi + TL_BLOCK_ROWS};
  for (int k = 0; k < refit->count; k++) {
    if (isnan(refit->radius[k])) continue;
    const tl_slopes slopes = tl_quantile_slopes(refit->tau[k], refit->weight);
    tl_screen(worker)->fill_slopes(&slopes, rows, lo, hi);
    block.coef = refit->planes + tl_offset(refit->x.p, k);
    const int found = tl_screen(worker)->classify(&block, (tl_band){refit->radius[k], 0},
                                                  refit->norms + rows.from,
                                                  pulls + tl_offset(refit->x.p, k), list);
    uint64_t *near = refit->near + tl_offset(refit->words, k) + rows.from / WORD_ROWS;
    memset(near, 0, (size_t)tl_block_count(rows.count, WORD_ROWS) * sizeof *near);
    for (int m = 0; m < found; m++) near[list[m] / WORD_ROWS] |= UINT64_C(1) << list[m] % WORD_ROWS;
  }
}

static tl_problem near_problem(tl_context *context, const tl_refit *refit, int k) {
  const uint64_t *near = refit->near + tl_offset(refit->words, k);
  int count = 0;
  for (int word = 0; word < refit->words; word++) count += __builtin_popcountll(near[word]);
  int *rows = TL_NEW(context, int, count), *next = rows;
  for (int word = 0; word < refit->words; word++)
    for (uint64_t bits = near[word]; bits; bits &= bits - 1)
      *next++ = word * WORD_ROWS + __builtin_ctzll(bits);
  return (tl_problem){
      tl_matrix_rows(context, &refit->x, rows, count),
      tl_vector_rows(context, refit->y, rows, count),
      tl_quantile_slopes(refit->tau[k], tl_vector_rows(context, refit->weight, rows, count)),
      refit->pulls + tl_offset(refit->x.p, k)};
}

/* |d|, in white coordinates; NaN if a coefficient or the rank is missing. */
static double step_length(tl_context *context, const tl_refit *refit, const double *from,
                          const double *to) {
  const int p = refit->x.p;
  if (refit->white.rank < p) return NAN;
  double *step = TL_CLONE(context, double, to, p);
  tl_dense(context)->add_scaled(p, -1, from, step);
  tl_whiten_step(context, &refit->white.transform, step);
  return sqrt(tl_dense(context)->dot(p, step, step));
}

static bool solve_within_radius(tl_context *context, const tl_refit *refit, int k,
                                const double *from, tl_solution *out) {
  if (isnan(refit->radius[k])) return false;
  const tl_problem near = near_problem(context, refit, k);
  const tl_hint hint = {from, near.x.n / (2 * LEEWAY)};
  return near.x.n > 0 && tl_fit(context, &near, TL_METHOD_SCREEN, &hint, out) == TL_OK &&
         step_length(context, refit, from, out->coef) < 0.99 * refit->radius[k];
}

static tl_status refit_level(tl_context *worker, void *data, int k) {
  const tl_refit *refit = data;
  const int p = refit->x.p;
  tl_solution found = {.coef = refit->planes + tl_offset(p, k)};
  const double *from = TL_CLONE(worker, double, found.coef, p);
  if (!solve_within_radius(worker, refit, k, from, &found)) {
    const tl_problem whole = {refit->x, refit->y, tl_quantile_slopes(refit->tau[k], refit->weight),
                              NULL};
    const tl_status status =
        tl_fit(worker, &whole, TL_METHOD_SCREEN, &(tl_hint){from, whole.x.n / 50.0}, &found);
    if (status != TL_OK) return status;
  }
  refit->radius[k] = LEEWAY * step_length(worker, refit, from, found.coef);
  for (int j = 0; j < p; j++)
    if (isnan(found.coef[j])) found.coef[j] = 0;
  return TL_OK;
}

tl_status tl_refit_levels(tl_context *context, tl_refit *refit, const double *y,
                          const double *weight, double *planes) {
  const int n = refit->x.n;
  const size_t size = tl_offset(refit->x.p, refit->count);
  refit->y = y;
  refit->weight = weight;
  refit->planes = planes;
  memset(refit->pulls, 0, size * sizeof *refit->pulls);
  tl_run_pass(context, &(tl_pass){screen_block, refit, n, TL_BLOCK_ROWS, 2.0 * (double)size, size},
              refit->pulls);
  return tl_parallel_for(context, refit->count, 10.0 * n * (double)size, refit_level, refit);
}
