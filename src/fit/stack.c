#include "fit/stack.h"

#include "fit/approach.h"
#include "fit/plan.h"
#include "fit/sizes.h"
#include "linalg/matrix.h"
#include "solver/subsample.h"

#include <math.h>
#include <string.h>

static const double WIDEST_BAND = 0.5;

/* Problems on the same coefficients, whose losses add. The constraints are never set aside. */
typedef struct {
  int count;
  tl_screening *screening;
  const tl_problem *constraints;
  int bearing; /* how many coefficients enter one row */
} row_blocks;

static row_blocks blocks_like(tl_context *context, const row_blocks *model) {
  return (row_blocks){model->count, TL_NEW(context, tl_screening, model->count), model->constraints,
                      model->bearing};
}

static int rows_in(const row_blocks *parts) {
  int64_t rows = 0;
  for (int k = 0; k < parts->count; k++) rows += parts->screening[k].problem.x.n;
  return (int)fmin((double)rows, INT32_MAX);
}

static tl_problem join(tl_context *context, const row_blocks *parts) {
  const int p = parts->constraints->x.p;
  if (rows_in(parts) > INT32_MAX / 2) tl_escape(context, TL_NO_MEMORY);
  const int n = rows_in(parts) + parts->constraints->x.n;
  double **columns = tl_columns_new(context, n, p + 3), *pull = TL_ZEROS(context, double, p);
  double *y = columns[p], *lo = columns[p + 1], *hi = columns[p + 2];
  for (int k = 0, at = 0; k <= parts->count; k++) {
    const tl_problem *part = k < parts->count ? &parts->screening[k].problem : parts->constraints;
    for (int j = 0; j < p; j++) {
      memcpy(columns[j] + at, part->x.column[j], (size_t)part->x.n * sizeof(double));
      pull[j] += part->pull ? part->pull[j] : 0;
    }
    for (int i = 0; i < part->x.n; i++, at++) {
      y[at] = part->y[i];
      lo[at] = tl_slope_lo(&part->slopes, i);
      hi[at] = tl_slope_hi(&part->slopes, i);
    }
  }
  return (tl_problem){tl_matrix_of(columns, n, p), y, {.row_lo = lo, .row_hi = hi}, pull};
}

static tl_status solve_joined(tl_context *context, const row_blocks *parts, const tl_hint *hint,
                              tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_problem joined = join(context, parts);
  tl_solution whole = {.coef = out->coef,
                       .basis = TL_NEW(context, int, joined.x.p),
                       .residuals = out->residuals ? TL_NEW(context, double, joined.x.n) : NULL};
  const tl_status status = tl_fit(context, &joined, TL_METHOD_SCREEN, hint, &whole);
  if (status == TL_OK && out->residuals)
    memcpy(out->residuals, whole.residuals, (size_t)rows_in(parts) * sizeof(double));
  out->loss = whole.loss;
  out->iterations += whole.iterations;
  tl_release(context, mark);
  return status;
}

/* One pass over each level at `out->coef`. Brings back the rows on the wrong side and counts them.
 * `near` has the residuals of the rows kept, which are exactly zero in the basis. */
static int repair(tl_context *context, tl_split *splits, int count, const double *near,
                  tl_solution *out) {
  int restored = 0;
  double *residuals = out->residuals;
  out->loss = 0;
  for (tl_split *split = splits; split < splits + count; split++) {
    tl_solution level = {.coef = out->coef, .residuals = residuals};
    const tl_misplaced misplaced = tl_split_check(context, split, &level);
    for (int k = 0; residuals && k < split->kept.problem.x.n; k++)
      residuals[split->origin[k]] = *near++;
    if (residuals) residuals += split->whole->problem.x.n;
    if (misplaced.count > 0) tl_split_restore(context, split, misplaced.rows, misplaced.count);
    restored += misplaced.count;
    out->loss += level.loss;
  }
  return restored;
}

static int pilot_size(const row_blocks *parts, int k) {
  return tl_pilot_size(parts->screening[k].problem.x.n, parts->bearing);
}

static double band_rows_after_pilot(const row_blocks *parts, int k) {
  const tl_problem *problem = &parts->screening[k].problem;
  const double tau = problem->slopes.hi / (problem->slopes.hi - problem->slopes.lo);
  /* Constraints can hold the plane far from its level. */
  const double tail = parts->constraints->x.n > 0 ? 0.5 : fmin(tau, 1 - tau);
  return tl_band_rows_after_pilot(problem->x.n, parts->bearing, tail, pilot_size(parts, k));
}

/* Keeps `widening` times the rows that a pilot's error calls for. False if they were too few. */
static bool solve_in_bands(tl_context *context, const row_blocks *parts, const double *start,
                           double widening, tl_solution *out) {
  const int p = parts->constraints->x.p;
  tl_split *splits = TL_NEW(context, tl_split, parts->count);
  row_blocks kept = blocks_like(context, parts);
  for (int k = 0; k < parts->count; k++) {
    const tl_screening *screening = &parts->screening[k];
    const tl_candidates candidates =
        tl_candidates_round(context, screening, start, widening * band_rows_after_pilot(parts, k));
    if (!tl_split_rows(context, screening, start, &candidates, &splits[k])) return false;
  }
  tl_hint hint = {start, INFINITY};
  for (int repairs = 0; repairs <= TL_MAX_REPAIRS; repairs++) {
    for (int k = 0; k < parts->count; k++) kept.screening[k] = splits[k].kept;
    tl_solution inner = {.coef = out->coef, .residuals = TL_NEW(context, double, rows_in(&kept))};
    if (solve_joined(context, &kept, &hint, &inner) != TL_OK) return false;
    if (!tl_vector_is_finite(out->coef, p)) return false;
    out->iterations += inner.iterations;
    const int restored = repair(context, splits, parts->count, inner.residuals, out);
    if (restored == 0 || restored / 2 > rows_in(&kept)) return restored == 0;
    hint = (tl_hint){out->coef, restored};
  }
  return false;
}

static row_blocks sample_of(tl_context *context, const row_blocks *parts) {
  const row_blocks pilot = blocks_like(context, parts);
  for (int k = 0; k < parts->count; k++) {
    const tl_screening *screening = &parts->screening[k];
    const tl_sample rows =
        tl_sample_rows(context, &screening->problem, screening->spread, pilot_size(parts, k));
    pilot.screening[k] =
        (tl_screening){.problem = tl_sample_problem(context, &screening->problem, &rows),
                       .spread = tl_vector_rows(context, screening->spread, rows.rows, rows.count)};
  }
  return pilot;
}

static tl_status solve_blocks(tl_context *context, const row_blocks *parts, tl_solution *out) {
  const int p = parts->constraints->x.p;
  double sampled = 0, in_bands = 0;
  for (int k = 0; k < parts->count; k++) {
    if (!tl_worth_screening(parts->screening[k].problem.x.n, parts->bearing))
      return solve_joined(context, parts, NULL, out);
    sampled += pilot_size(parts, k);
    in_bands += band_rows_after_pilot(parts, k);
  }
  const double most = WIDEST_BAND * rows_in(parts);
  if (sampled + in_bands > most) return solve_joined(context, parts, NULL, out);

  tl_solution rough = {.coef = TL_NEW(context, double, p)};
  const tl_mark mark = tl_mark_now(context);
  const row_blocks pilot = sample_of(context, parts);
  const tl_status status = solve_blocks(context, &pilot, &rough);
  if (status == TL_INFEASIBLE) return status;
  const bool has_start = status == TL_OK && tl_vector_is_finite(rough.coef, p);
  for (double widening = 1; has_start && widening * in_bands < most; widening *= TL_WIDENING) {
    tl_release(context, mark);
    if (solve_in_bands(context, parts, rough.coef, widening, out)) return TL_OK;
  }
  tl_release(context, mark);
  return solve_joined(context, parts, has_start ? &(tl_hint){rough.coef, INFINITY} : NULL, out);
}

/* A view of x behind `intercepts` columns of zeros, but for ones in the level's own. */
static tl_matrix level_columns(tl_context *context, const tl_matrix *x, int intercepts, int level,
                               double *const *zeros_and_ones) {
  const double **columns = TL_NEW(context, const double *, intercepts + x->p);
  for (int j = 0; j < intercepts + x->p; j++)
    columns[j] = j < intercepts ? zeros_and_ones[j == level] : x->column[j - intercepts];
  return (tl_matrix){x->n, intercepts + x->p, columns};
}

tl_status tl_fit_stack(tl_context *context, const tl_stack *stack, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const int n = stack->x.n, intercepts = tl_stack_width(stack) - stack->x.p;
  double **constants = tl_columns_new(context, intercepts > 0 ? n : 0, 2);
  for (int i = 0; intercepts > 0 && i < n; i++) {
    constants[0][i] = 0;
    constants[1][i] = 1;
  }
  const tl_problem one_level = {level_columns(context, &stack->x, stack->intercepts, 0, constants),
                                stack->y, tl_quantile_slopes(0.5, stack->weight), NULL};
  tl_plan plan;
  tl_status status = tl_plan_make(context, &one_level, TL_METHOD_SCREEN, &plan);
  const tl_problem constraints = {stack->constraint, stack->bound, {.hi = INFINITY}, NULL};
  const row_blocks parts = {stack->levels, TL_NEW(context, tl_screening, stack->levels),
                            &constraints, one_level.x.p};
  for (int k = 0; k < stack->levels; k++) {
    const double tau = stack->tau[k], share = stack->level_weight[k];
    const tl_slopes slopes = {.lo = share * (tau - 1), .hi = share * tau, .weight = stack->weight};
    const tl_matrix x = level_columns(context, &stack->x, intercepts, k, constants);
    parts.screening[k] =
        (tl_screening){.problem = {x, stack->y, slopes, NULL}, .spread = plan.spread};
  }
  out->iterations = 0;
  if (status == TL_OK) status = solve_blocks(context, &parts, out);
  tl_release(context, mark);
  return status;
}
