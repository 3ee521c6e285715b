#include "fit/plan.h"

#include "base/threads.h"
#include "fit/direct.h"
#include "fit/leverage.h"
#include "fit/screen.h"
#include "fit/sizes.h"
#include "linalg/matrix.h"
#include "solver/subsample.h"

#include <math.h>
#include <string.h>

/* About what screening amounts to, when starting threads is in question. */
static const double PASSES_IN_A_FIT = 4;

/* Shares of one value of y: at which ties are possible, and likely enough to look for first. */
static const double REPEATED = 0.06, OFTEN_REPEATED = 0.15;

enum { FEWEST_ZEROS = 12 };

static bool has_constraints(const tl_problem *problem) {
  const tl_slopes *slopes = &problem->slopes;
  if (!slopes->row_lo) return isinf(slopes->hi - slopes->lo);
  return !tl_vector_is_finite(slopes->row_lo, problem->x.n) ||
         !tl_vector_is_finite(slopes->row_hi, problem->x.n);
}

/* Mostly zeros, as with the dummies of a large factor. A band may miss such a group altogether,
 * which is cheap to repair unless the columns are many. */
static bool has_small_groups(const tl_columns_used *used) {
  const tl_matrix *head = &used->head;
  int zeros = 0;
  for (int j = 0; j < head->p; j++) zeros += head->column[j][(int64_t)head->n * j / head->p] == 0;
  return zeros > FEWEST_ZEROS && 4 * zeros > 3 * head->p;
}

tl_status tl_plan_make(tl_context *context, const tl_problem *problem, tl_method method,
                       tl_plan *out) {
  *out = (tl_plan){.method = method};
  tl_expect_work(context, PASSES_IN_A_FIT * problem->x.n * (problem->x.p + 4.0));
  const tl_status status = tl_find_columns(context, problem, &out->used);
  if (status != TL_OK) return status;
  const double unevenness = tl_unevenness(context, problem);
  if (problem->slopes.weight) out->traits.extra_width = 1.5 * (unevenness - 1);
  if (unevenness < TL_TOO_UNEVEN && !has_constraints(problem)) {
    const tl_preconditioner of_head = {out->used.whitening, problem->x.n};
    out->traits.preconditioner = TL_CLONE(context, tl_preconditioner, &of_head, 1);
  }
  out->screened = method != TL_METHOD_SIMPLEX &&
                  tl_worth_screening(problem->x.n, out->used.problem.x.p) &&
                  !has_constraints(problem);
  if (!out->screened) return TL_OK;
  out->initial = tl_initial_fit_of(context, &out->used);
  out->traits.repeats = out->initial.commonest > REPEATED;
  if (tl_leverage_matters(problem->x.n, out->used.problem.x.p) &&
      tl_leverage_varies(context, &out->used))
    out->spread = tl_row_spread(context, &out->used.problem.x, &out->used.whitening);
  out->traits.is_irregular =
      out->spread || (tl_is_wide(out->used.problem.x.p) && has_small_groups(&out->used));
  return TL_OK;
}

/* With few rows to a column, ties or rare rows cost screening more than it saves. */
static bool is_wide_and_irregular(const tl_plan *plan) {
  const int n = plan->used.problem.x.n, p = plan->used.problem.x.p;
  if (!tl_interior_pays(n, p)) return false;
  return plan->traits.repeats ? !tl_worth_screening_ties(n, p)
                              : plan->traits.is_irregular && n < 20.0 * p;
}

static tl_status screen(tl_context *context, const tl_plan *plan, const tl_problem *problem,
                        const tl_hint *hint, tl_solution *out) {
  const int n = problem->x.n, p = problem->x.p;
  const double level = tl_implied_level(&plan->used, &problem->slopes),
               tail = fmin(level, 1 - level);
  tl_screening screening = tl_plan_screening(plan, problem->slopes);
  if (hint->coef)
    memcpy(out->coef, hint->coef, (size_t)p * sizeof *out->coef);
  else
    tl_rough_plane(context, &plan->used, &plan->initial, level, out->coef);
  if (is_wide_and_irregular(plan)) return tl_solve_directly(context, &screening, out->coef, out);
  if (plan->initial.commonest > OFTEN_REPEATED) {
    double *exact = TL_CLONE(context, double, out->coef, p);
    screening.traits.tied_share =
        tl_share_on_plane(context, &plan->used, &plan->initial, &problem->slopes, exact);
    if (screening.traits.tied_share > 0)
      screening.perturbed_y = tl_break_ties(context, problem->y, n);
    if (!hint->coef) memcpy(out->coef, exact, (size_t)p * sizeof *exact);
  }
  const double band_rows = tl_hint_rows(hint);
  if (hint->coef && !screening.perturbed_y &&
      band_rows < tl_band_rows_after_pilot(n, p, tail, tl_pilot_size(n, p)))
    return tl_screen_from_near(context, &screening, band_rows, out);
  return tl_screen_from_afar(context, &screening, tail, out);
}

static tl_status solve_unscreened(tl_context *context, const tl_plan *plan,
                                  const tl_problem *problem, const double *start,
                                  tl_solution *out) {
  const tl_screening whole = {.problem = *problem,
                              .traits.preconditioner =
                                  plan->used.head_rows ? NULL : plan->traits.preconditioner};
  const int n = problem->x.n, p = problem->x.p;
  if (start || plan->method != TL_METHOD_SCREEN || !(tl_interior_pays(n, p) || tl_admm_pays(n, p)))
    return tl_solve_by_simplex(context, &whole, start, NULL, out);
  const tl_initial_fit initial = tl_initial_fit_of(context, &plan->used);
  tl_rough_plane(context, &plan->used, &initial, tl_implied_level(&plan->used, &problem->slopes),
                 out->coef);
  return tl_solve_directly(context, &whole, out->coef, out);
}

tl_status tl_plan_solve(tl_context *context, const tl_plan *plan, tl_slopes slopes, tl_hint hint,
                        tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_problem problem = plan->used.problem;
  problem.slopes = slopes;
  int interior_steps = 0;
  if (plan->method == TL_METHOD_INTERIOR && problem.x.p > 0) {
    const tl_interior_settings settings = {.gap = TL_CENTRING_GAP};
    hint.coef =
        tl_central_point(context, &problem, &plan->used.whitening, settings, &interior_steps);
    hint.crossings = TL_CENTRING_GAP * problem.x.n / 2;
  }
  out->iterations = 0;
  const tl_status status = plan->screened
                               ? screen(context, plan, &problem, &hint, out)
                               : solve_unscreened(context, plan, &problem, hint.coef, out);
  if (plan->method == TL_METHOD_INTERIOR) out->iterations = interior_steps;
  tl_release(context, mark);
  return status;
}

void tl_plan_restore_aliased(const tl_plan *plan, tl_solution *out) {
  const tl_columns_used *used = &plan->used;
  tl_spread_coef(used, out->coef, out->coef);
  for (int j = used->problem.x.p; out->basis && j < used->offered; j++) out->basis[j] = -1;
}
