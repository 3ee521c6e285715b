#include "fit/sparse.h"

#include "fit/sparse_check.h"
#include "kernel/dense.h"
#include "solver/interior.h"

#include <math.h>
#include <string.h>

/* The last steps are long, so aiming well past the promised gap costs about one more. They
 * also lose the most digits, so a fit that cannot be certified is made again without them. */
static const double AIMED_GAP = 1e-13, CAUTIOUS_GAP = 5e-11;
enum { MOST_SOLVES = 12, MOST_FAILURES = 6 };

/* Newton weights go with the square of the kinks, so X'DX loses rows whose kinks are 1e-6 of
 * others'. From the third solve on the weights are capped, by each of these multiples of the least
 * kink twice. */
static const double REACH[MOST_SOLVES / 2] = {0, 1e2, 1, 1e4, 1e-2, 1e6};

static double least_kink(const tl_slopes *slopes, int n) {
  double least = INFINITY;
  for (int i = 0; i < n; i++)
    if (tl_row_is_present(slopes, i))
      least = fmin(least, tl_slope_hi(slopes, i) - tl_slope_lo(slopes, i));
  return least;
}

/* The problem as seen from a point near its answer: the responses are that point's residuals, with
 * the far ones moved in. Outliers and large means then cost no digits. */
typedef struct {
  double *coef, *y, *moved;
} origin;

static void move_origin(tl_context *context, const tl_design *x, const tl_problem *problem,
                        const double *coef, double limit, origin *from) {
  memcpy(from->coef, coef, (size_t)x->p * sizeof(double));
  x->multiply(context, x, (tl_range){0, x->n}, from->coef, from->y);
  for (int i = 0; i < x->n; i++) {
    const double r = problem->y[i] - from->y[i];
    from->y[i] = fmin(fmax(r, -limit), limit);
    from->moved[i] = r - from->y[i];
  }
}

static tl_status solve_from(tl_context *context, const tl_design *x, tl_problem problem,
                            const origin *from, const tl_interior_settings *settings,
                            tl_solution *fit) {
  problem.y = from->y;
  const tl_status status = tl_interior_solve_on(context, x, &problem, settings, fit);
  tl_dense(context)->add_scaled(x->p, 1, from->coef, fit->coef);
  tl_dense(context)->add_scaled(x->n, 1, from->moved, fit->residuals);
  return status;
}

/* Leaves the coefficients of the reduced design in `fit`. One solve is nearly always enough. */
static tl_status certified_fit(tl_context *context, const tl_reduced *reduced,
                               const tl_problem *problem, int max_iterations, tl_solution *fit) {
  const tl_design *x = &reduced->design;
  tl_interior_settings settings = {.gap = AIMED_GAP, .max_iterations = max_iterations};
  origin from = {TL_ZEROS(context, double, x->p), TL_CLONE(context, double, problem->y, x->n),
                 TL_ZEROS(context, double, x->n)};
  for (int solves = 0, failures = 0; solves < MOST_SOLVES && failures < MOST_FAILURES; solves++) {
    if (solves > 1) settings.least_reach = REACH[solves / 2] * least_kink(&problem->slopes, x->n);
    const tl_status status = solve_from(context, x, *problem, &from, &settings, fit);
    const tl_verdict verdict = tl_sparse_check(context, reduced, problem, from.coef, fit);
    if (verdict.is_optimal) return TL_OK;
    if (status == TL_ITERATION_LIMIT && max_iterations > 0 && solves == 0) return status;
    failures += status != TL_OK;
    const bool is_worth_keeping = verdict.is_balanced || settings.gap == CAUTIOUS_GAP;
    settings.gap = is_worth_keeping ? AIMED_GAP : CAUTIOUS_GAP;
    if (is_worth_keeping && (status == TL_OK || solves < 2))
      move_origin(context, x, problem, fit->coef, verdict.reach, &from);
  }
  return TL_NUMERICAL_FAILURE;
}

static tl_status fit_reduced(tl_context *context, const tl_reduced *reduced,
                             const tl_problem *problem, int max_iterations, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  double *const original = out->coef;
  out->coef = TL_NEW(context, double, reduced->design.p);
  const tl_status status = certified_fit(context, reduced, problem, max_iterations, out);
  tl_reduced_expand(reduced, out->coef, original);
  out->coef = original;
  tl_release(context, mark);
  return status;
}

tl_status tl_fit_sparse(tl_context *context, const tl_sparse_problem *sparse, tl_solution *out,
                        int *independent) {
  tl_problem problem = sparse->problem;
  double *presence = TL_NEW(context, double, sparse->z.n);
  for (int i = 0; i < sparse->z.n; i++) presence[i] = tl_row_is_present(&problem.slopes, i);
  tl_reduced reduced;
  tl_status status =
      tl_reduce(context, &sparse->z, &problem.x, presence, &sparse->library, &reduced);
  *independent = reduced.kept;
  for (int j = 0; j < sparse->z.p; j++) *independent += !reduced.z->left_out[j];
  if (status == TL_OK && problem.slopes.weight)
    status = tl_reduced_reweigh(context, &reduced, problem.slopes.weight);
  if (status == TL_OK && problem.pull) {
    double *pull = TL_NEW(context, double, reduced.design.p);
    tl_reduced_pull(&reduced, TL_CLONE(context, double, problem.pull, reduced.p), pull);
    problem.pull = pull;
  }
  for (int k = 0; k < sparse->count && status == TL_OK; k++) {
    if (sparse->count > 1) tl_progress(context, (double)k / sparse->count);
    if (sparse->tau) problem.slopes = tl_quantile_slopes(sparse->tau[k], problem.slopes.weight);
    status = fit_reduced(context, &reduced, &problem, sparse->max_iterations, &out[k]);
  }
  if (status != TL_OK || !sparse->rank) return status;
  return tl_reduced_alias(context, &reduced, sparse->rank, sparse->problem.pull, sparse->count,
                          out->coef);
}
