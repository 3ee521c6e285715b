#include "fit/stack.h"

#include "fit/approach.h"
#include "fit/plan.h"
#include "fit/sizes.h"
#include "fit/stack_join.h"
#include "fit/stack_order.h"
#include "linalg/matrix.h"
#include "solver/subsample.h"

#include <math.h>
#include <string.h>

static const double WIDEST_BAND = 0.5;

/* A problem for each level, whose losses add. The constraints are never set aside. With an `order`
 * each level has its own coefficients, and the constraints hold for each; otherwise all share. */
typedef struct {
  int count;
  tl_screening *screening;
  tl_problem constraints;
  int bearing; /* how many coefficients enter one row */
  const tl_order *order;
  const tl_sparse_route *sparse;
} row_blocks;

static row_blocks blocks_like(tl_context *context, row_blocks model) {
  model.screening = TL_NEW(context, tl_screening, model.count);
  return model;
}

static int rows_in(const row_blocks *parts) {
  int64_t rows = 0;
  for (int k = 0; k < parts->count; k++) rows += parts->screening[k].problem.x.n;
  return (int)fmin((double)rows, INT32_MAX);
}

static int first_coef(const row_blocks *parts, int k) {
  return parts->order ? k * parts->constraints.x.p : 0;
}

static int width_of(const row_blocks *parts) {
  return first_coef(parts, parts->count - 1) + parts->constraints.x.p;
}

/* `splits` is NULL unless the parts are their kept rows. Levels with their own coefficients get
 * each pull as a row, so that the problem is bounded and shows which bands were too narrow. */
static tl_status solve_joined(tl_context *context, const row_blocks *parts, const tl_split *splits,
                              const tl_hint *hint, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_piece *piece = TL_NEW(context, tl_piece, 4 * parts->count);
  int count = parts->count;
  for (int k = 0; k < parts->count; k++) {
    const int first = first_coef(parts, k);
    piece[k] = (tl_piece){parts->screening[k].problem, first, false};
    if (k == 0 || parts->order) piece[count++] = (tl_piece){parts->constraints, first, false};
    if (!parts->order) continue;
    piece[k].rows.pull = NULL;
    if (splits) piece[count++] = (tl_piece){tl_split_summary(context, &splits[k]), first, false};
    if (k + 1 < parts->count)
      piece[count++] = (tl_piece){tl_order_rows(context, parts->order, k), first, true};
  }
  const tl_pieces pieces = {count, width_of(parts), piece, parts->sparse};
  const tl_status status = tl_solve_pieces(context, &pieces, hint, rows_in(parts), out);
  for (int j = 0; parts->order && status == TL_OK && j < pieces.width; j++)
    if (isnan(out->coef[j])) out->coef[j] = 0;
  tl_release(context, mark);
  return status;
}

static int tighten_order(tl_context *context, const row_blocks *parts, const double *coef) {
  return parts->order ? tl_order_tighten(context, parts->order, coef) : 0;
}

static tl_status solve_unscreened(tl_context *context, const row_blocks *parts, const double *start,
                                  tl_solution *out) {
  for (;; start = out->coef) {
    const tl_hint hint = {start, INFINITY};
    const tl_status status = solve_joined(context, parts, NULL, start ? &hint : NULL, out);
    if (status != TL_OK || tighten_order(context, parts, out->coef) == 0) return status;
  }
}

static bool draw_band(tl_context *context, const tl_screening *screening, const double *centre,
                      double rows, tl_split *out) {
  const tl_candidates candidates = tl_candidates_round(context, screening, centre, rows);
  return tl_split_rows(context, screening, centre, &candidates, out);
}

/* One pass over a level. Rows within `slack` of the plane are on it. `near` has the residuals of
 * the rows kept, which are exactly zero in the basis. */
static tl_misplaced check_level(tl_context *context, const tl_split *split, const double *near,
                                double slack, tl_solution *level) {
  tl_misplaced misplaced = tl_split_check(context, split, level);
  double *residuals = level->residuals;
  for (int i = 0; slack > 0 && i < split->whole->problem.x.n; i++)
    residuals[i] = fabs(residuals[i]) > slack ? residuals[i] : 0;
  for (int k = 0; k < split->kept.problem.x.n; k++) residuals[split->origin[k]] = near[k];
  const int suspects = misplaced.count;
  misplaced.count = 0;
  for (int k = 0; k < suspects; k++)
    if (residuals[misplaced.rows[k]] != 0) misplaced.rows[misplaced.count++] = misplaced.rows[k];
  return misplaced;
}

/* Checks each level at `out->coef` and counts the rows on the wrong side. A few come back; many
 * mean that the plane has left its band round `start`, which is then widened. */
static int repair(tl_context *context, const row_blocks *parts, const double *start,
                  const double *near, tl_split *splits, tl_solution *out) {
  int wrong = 0;
  double *residuals = out->residuals;
  out->loss = 0;
  for (int k = 0; k < parts->count; k++) {
    const int n = parts->screening[k].problem.x.n, kept = splits[k].kept.problem.x.n;
    const tl_mark mark = tl_mark_now(context);
    tl_solution level = {.coef = out->coef + first_coef(parts, k), .residuals = residuals};
    const tl_misplaced misplaced =
        check_level(context, &splits[k], near, parts->order ? parts->order->slack : 0, &level);
    tl_split wider;
    if (misplaced.count == 0)
      tl_release(context, mark);
    else if (misplaced.count / TL_WIDENING > kept &&
             draw_band(context, &parts->screening[k], start + first_coef(parts, k),
                       TL_WIDENING * kept, &wider) &&
             wider.kept.problem.x.n > kept)
      splits[k] = wider;
    else
      tl_split_restore(context, &splits[k], misplaced.rows, misplaced.count);
    wrong += misplaced.count;
    out->loss += level.loss;
    near += kept;
    residuals += n;
  }
  return wrong;
}

/* Starts with rows[k] rows round level k of `start`. Gives up, with false, once it would keep more
 * than `most` in all, or if those kept have no optimum. */
static bool solve_in_bands(tl_context *context, const row_blocks *parts, const double *start,
                           const double *rows, double most, tl_solution *out) {
  tl_split *splits = TL_NEW(context, tl_split, parts->count);
  const row_blocks kept = blocks_like(context, *parts);
  for (int k = 0; k < parts->count; k++)
    if (!draw_band(context, &parts->screening[k], start + first_coef(parts, k), rows[k],
                   &splits[k]))
      return false;
  tl_solution inner = {.coef = out->coef, .residuals = TL_NEW(context, double, most)};
  for (tl_hint hint = {start, INFINITY};;) {
    for (int k = 0; k < parts->count; k++) kept.screening[k] = splits[k].kept;
    if (rows_in(&kept) > most || solve_joined(context, &kept, splits, &hint, &inner) != TL_OK ||
        !tl_vector_is_finite(out->coef, width_of(parts)))
      return false;
    const int wrong = repair(context, parts, start, inner.residuals, splits, out);
    if (tighten_order(context, parts, out->coef) == 0 && wrong == 0) break;
    hint = wrong > rows_in(&kept) ? (tl_hint){start, INFINITY} : (tl_hint){out->coef, wrong};
  }
  out->iterations += inner.iterations;
  return true;
}

static int pilot_size(const row_blocks *parts, int k) {
  return tl_pilot_size(parts->screening[k].problem.x.n, parts->bearing);
}

static double band_rows_after_pilot(const row_blocks *parts, int k) {
  const tl_problem *problem = &parts->screening[k].problem;
  const double tau = problem->slopes.hi / (problem->slopes.hi - problem->slopes.lo);
  /* Constraints can hold the plane far from its level. */
  const double tail = parts->constraints.x.n > 0 ? 0.5 : fmin(tau, 1 - tau);
  return tl_band_rows_after_pilot(problem->x.n, parts->bearing, tail, pilot_size(parts, k));
}

/* The rows in the pilots and their bands together; infinite if screening cannot pay. */
static double rows_by_pilot(const row_blocks *parts) {
  double rows = 0;
  for (int k = 0; k < parts->count; k++) {
    if (!tl_worth_screening(parts->screening[k].problem.x.n, parts->bearing)) return INFINITY;
    rows += pilot_size(parts, k) + band_rows_after_pilot(parts, k);
  }
  return rows;
}

/* On the perturbed response, so that its planes also divide the ties as the answer's duals do. */
static row_blocks sample_of(tl_context *context, const row_blocks *parts) {
  const row_blocks pilot = blocks_like(context, *parts);
  for (int k = 0; k < parts->count; k++) {
    const tl_screening *screening = &parts->screening[k];
    tl_problem problem = screening->problem;
    if (screening->perturbed_y) problem.y = screening->perturbed_y;
    const tl_sample rows =
        tl_sample_rows(context, &problem, screening->spread, pilot_size(parts, k));
    pilot.screening[k] =
        (tl_screening){.problem = tl_sample_problem(context, &problem, &rows),
                       .spread = tl_vector_rows(context, screening->spread, rows.rows, rows.count)};
  }
  return pilot;
}

/* `start` may be NULL. */
static tl_status solve_blocks(tl_context *context, const row_blocks *parts, const double *start,
                              tl_solution *out) {
  const double most = WIDEST_BAND * rows_in(parts);
  if (rows_by_pilot(parts) > most) return solve_unscreened(context, parts, start, out);
  double *rows = TL_NEW(context, double, parts->count);
  tl_solution rough = {.coef = TL_NEW(context, double, width_of(parts))};
  const tl_mark mark = tl_mark_now(context);
  const row_blocks pilot = sample_of(context, parts);
  rough.residuals = TL_NEW(context, double, rows_in(&pilot));
  const tl_status status = solve_blocks(context, &pilot, start, &rough);
  if (status == TL_INFEASIBLE) return status;
  const bool has_start = status == TL_OK && tl_vector_is_finite(rough.coef, width_of(parts));
  for (double widening = 1; has_start; widening *= TL_WIDENING) {
    tl_release(context, mark);
    double in_bands = 0;
    for (int k = 0; k < parts->count; k++)
      in_bands += rows[k] = widening * band_rows_after_pilot(parts, k);
    if (in_bands > most) break;
    if (solve_in_bands(context, parts, rough.coef, rows, most, out)) return TL_OK;
  }
  tl_release(context, mark);
  return solve_unscreened(context, parts, has_start ? rough.coef : start, out);
}

/* A view of x behind `intercepts` columns of zeros, but for ones in the level's own. */
static tl_matrix level_columns(tl_context *context, const tl_matrix *x, int intercepts, int level,
                               double *const *zeros_and_ones) {
  const double **columns = TL_NEW(context, const double *, intercepts + x->p);
  for (int j = 0; j < intercepts + x->p; j++)
    columns[j] = j < intercepts ? zeros_and_ones[j == level] : x->column[j - intercepts];
  return (tl_matrix){x->n, intercepts + x->p, columns};
}

static tl_status make_blocks(tl_context *context, const tl_stack *stack, row_blocks *out) {
  const int n = stack->x.n, intercepts = tl_stack_width(stack) - stack->x.p;
  double **constants = tl_columns_new(context, intercepts > 0 ? n : 0, 2);
  for (int i = 0; intercepts > 0 && i < n; i++) {
    constants[0][i] = 0;
    constants[1][i] = 1;
  }
  const tl_problem one_level = {level_columns(context, &stack->x, stack->intercepts, 0, constants),
                                stack->y, tl_quantile_slopes(0.5, stack->weight), NULL};
  tl_plan plan;
  const tl_status status = tl_plan_make(context, &one_level, TL_METHOD_SCREEN, &plan);
  const double *perturbed_y = plan.traits.repeats ? tl_break_ties(context, stack->y, n) : NULL;
  *out = (row_blocks){.count = stack->levels,
                      .screening = TL_NEW(context, tl_screening, stack->levels),
                      .constraints = {stack->constraint, stack->bound, {.hi = INFINITY}, NULL},
                      .bearing = one_level.x.p};
  for (int k = 0; k < stack->levels; k++) {
    const double tau = stack->tau[k], share = stack->level_weight[k];
    const tl_slopes slopes = {.lo = share * (tau - 1), .hi = share * tau, .weight = stack->weight};
    const tl_matrix x = level_columns(context, &stack->x, intercepts, k, constants);
    out->screening[k] = (tl_screening){
        .problem = {x, stack->y, slopes, NULL}, .spread = plan.spread, .perturbed_y = perturbed_y};
  }
  return status;
}

tl_status tl_fit_stack(tl_context *context, const tl_stack *stack, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  row_blocks parts;
  tl_status status = make_blocks(context, stack, &parts);
  out->iterations = 0;
  if (status == TL_OK) status = solve_blocks(context, &parts, NULL, out);
  tl_release(context, mark);
  return status;
}

/* Levels that cross only by chance end near their separate fits, so narrow bands round those are
 * tried for as long as they are smaller than a pilot's. Ties on a plane all stay in its band. */
static bool solve_near_separate(tl_context *context, const row_blocks *parts,
                                const double *separate, tl_solution *out) {
  const int n = parts->order->x.n, p = parts->order->x.p;
  const tl_mark mark = tl_mark_now(context);
  const row_blocks plain = blocks_like(context, *parts);
  double *rows = TL_NEW(context, double, parts->count);
  for (int k = 0; k < parts->count; k++) {
    plain.screening[k] = parts->screening[k];
    plain.screening[k].perturbed_y = NULL;
    rows[k] = tl_fewest_kept(p) + 2 * sqrt(n);
  }
  const double most = fmin(rows_by_pilot(parts), WIDEST_BAND * rows_in(parts));
  const bool solved =
      tl_worth_screening(n, p) && solve_in_bands(context, &plain, separate, rows, most, out);
  tl_release(context, mark);
  return solved;
}

tl_status tl_fit_noncrossing(tl_context *context, const tl_stack *stack,
                             const tl_separate_fits *separate, tl_solution *out, bool *crossed) {
  const tl_mark mark = tl_mark_now(context);
  const tl_order order = {stack->x, stack->weight, stack->levels, separate->slack,
                          TL_ZEROS(context, bool, tl_offset(stack->x.n, stack->levels - 1))};
  row_blocks parts;
  *crossed = tl_order_tighten(context, &order, separate->coef) > 0;
  out->iterations = 0;
  tl_status status = *crossed ? make_blocks(context, stack, &parts) : TL_OK;
  if (*crossed && status == TL_OK) {
    const tl_sparse_route sparse = {tl_whiten(context, &stack->x, stack->weight),
                                    separate->library};
    parts.order = &order;
    parts.sparse = &sparse;
    if (!solve_near_separate(context, &parts, separate->coef, out))
      status = solve_blocks(context, &parts, separate->coef, out);
  }
  tl_release(context, mark);
  return status;
}
