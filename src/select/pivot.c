/* The lasso on a working set, as the core's problem: under the data stands a row for each slot,
 * with y = 0 and one entry, whose two slopes charge for the coefficient's size. */
#include "fit/fit.h"
#include "select/tableau.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* With many more rows than slots, the core's screening of the rows beats pivoting on them all,
 * unless the answer is near. */
enum { TALL_ROWS = 3500, TALL_RATIO = 150 };
/* Pivots grow in number with the slots. Screening costs as much as this many slots on all rows. */
static const double WINDOWS_PER_SCREENING = 3;

/* A coefficient whose effect is below this share of the largest is a zero that was rounded. */
static const double ROUNDED_ZERO = 4 * DBL_EPSILON;

typedef struct {
  tl_problem problem;
  double *lo, *hi;
  tl_solution solution;
} stacked;

static stacked *stack_rows(tl_context *context, tl_working *working) {
  const tl_selection *model = working->model;
  const tl_slopes slopes = tl_quantile_slopes(model->tau, model->weight);
  const int n = model->x.n, k = working->count, rows = n + k;
  stacked *stack = TL_NEW(context, stacked, 1);
  double *y = TL_ZEROS(context, double, rows);
  stack->lo = TL_NEW(context, double, rows);
  stack->hi = TL_NEW(context, double, rows);
  memcpy(y, model->y, (size_t)n * sizeof *y);
  for (int i = 0; i < n; i++) {
    stack->lo[i] = tl_slope_lo(&slopes, i);
    stack->hi[i] = tl_slope_hi(&slopes, i);
  }
  for (int slot = 0; slot < k; slot++) {
    memset(working->values[slot] + n, 0, (size_t)k * sizeof(double));
    working->values[slot][n + slot] = tl_working_entry(working, slot);
  }
  stack->problem = (tl_problem){.x = {rows, k, tl_working_matrix(working).column},
                                .y = y,
                                .slopes = {.row_lo = stack->lo, .row_hi = stack->hi}};
  stack->solution = (tl_solution){.coef = TL_NEW(context, double, k),
                                  .basis = TL_NEW(context, int, k),
                                  .residuals = TL_NEW(context, double, rows),
                                  .dual = TL_NEW(context, double, rows)};
  return stack;
}

static void take_coefficients(tl_working *working, const tl_solution *solution) {
  const int n = working->model->x.n;
  double largest = 0;
  for (int slot = 0; slot < working->count; slot++)
    largest = fmax(largest, fabs(solution->coef[slot]) * tl_working_entry(working, slot));
  working->basis_count = 0;
  for (int slot = 0; slot < working->count; slot++) {
    const double coef = solution->coef[slot];
    const bool is_zero =
        isnan(coef) || fabs(solution->residuals[n + slot]) <= ROUNDED_ZERO * largest;
    working->coef[slot] = is_zero ? 0 : coef;
    const int row = solution->basis[slot];
    if (row >= 0 && row < n) working->basis[working->basis_count++] = row;
  }
}

static void take_rows(tl_context *context, tl_working *working, const tl_solution *solution) {
  const int n = working->model->x.n;
  tl_working_take_scores(working, solution->dual);
  working->loss = tl_dense(context)->dot(n, solution->dual, solution->residuals);
  working->gap = 0;
}

static tl_status fit_stacked(tl_context *context, tl_working *working) {
  if (!working->cache) {
    working->cache_mark = tl_mark_now(context);
    working->cache = stack_rows(context, working);
  }
  stacked *stack = working->cache;
  for (int slot = 0, row = working->model->x.n; slot < working->count; slot++, row++) {
    stack->hi[row] = working->run[slot].norm / tl_working_entry(working, slot);
    stack->lo[row] = -stack->hi[row];
  }
  const tl_hint hint = {working->coef, working->crossings};
  const tl_status status =
      tl_fit(context, &stack->problem, TL_METHOD_SCREEN, &hint, &stack->solution);
  if (status != TL_OK) return status;
  take_coefficients(working, &stack->solution);
  take_rows(context, working, &stack->solution);
  if (working->tableau) working->tableau->stale = true;
  return TL_OK;
}

tl_status tl_working_pivot(tl_context *context, tl_working *working) {
  const int n = working->model->x.n;
  const bool is_tall = n > TALL_ROWS && n / TALL_RATIO > working->count;
  const double share = tl_window_share(working);
  const bool is_near = share < 1 && share * working->count < WINDOWS_PER_SCREENING;
  if ((is_near || !is_tall) && tl_tableau_solve(context, working)) return TL_OK;
  return fit_stacked(context, working);
}
