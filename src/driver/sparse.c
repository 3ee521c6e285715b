#include "driver/sparse.h"

#include "design/reduced.h"
#include "kernel/dense.h"
#include "solver/interior.h"

#include <float.h>
#include <math.h>

/* The last steps are long, so aiming well past the promised gap costs about one more. */
static const double AIMED_GAP = 1e-13, PROMISED_GAP = 1e-10;
/* What X'a + pull may be, as a share of the sizes of its terms. */
static const double IMBALANCE = 1e-8;
/* A residual below this share of the mean one is zero, if its dual is not at a bound. */
static const double ON_PLANE = 1e-7, AT_BOUND = 1e-7;
enum { ROUNDING_ULPS = 64 };

/* Means over the rows that have two finite slopes. */
typedef struct {
  double width, residual, response;
} scales;

static scales scales_of(const tl_problem *problem, const double *residuals, int n) {
  scales sum = {0, 0, 0};
  int count = 0;
  for (int i = 0; i < n; i++) {
    const double width = tl_slope_hi(&problem->slopes, i) - tl_slope_lo(&problem->slopes, i);
    if (width == 0 || isinf(width)) continue;
    sum.width += width;
    sum.residual += fabs(residuals[i]);
    sum.response += fabs(problem->y[i]);
    count++;
  }
  if (count == 0) return (scales){1, 1, 1};
  return (scales){sum.width / count, sum.residual / count, sum.response / count};
}

/* Is the duality gap small, and every constraint met? Sets the residuals on the plane to zero. */
static bool closes_gap(const tl_design *x, const tl_problem *problem, scales typical,
                       tl_solution *out) {
  const double rounding = ROUNDING_ULPS * DBL_EPSILON * typical.response;
  double gap = 0, cost = 0, noise = 0;
  for (int i = 0; i < x->n; i++) {
    const double lo = tl_slope_lo(&problem->slopes, i), hi = tl_slope_hi(&problem->slopes, i);
    const double r = out->residuals[i], slope = r > 0 ? hi : lo, a = out->dual[i];
    const double blur = rounding + ROUNDING_ULPS * DBL_EPSILON * fabs(problem->y[i]);
    if (!(lo < hi)) continue;
    if (isfinite(slope)) {
      gap += (slope - a) * r;
      cost += fabs(slope * r);
      noise += typical.width * blur;
    } else if (!(fabs(r) <= PROMISED_GAP * typical.residual + blur)) {
      return false;
    }
    const bool is_free = fabs(slope - a) > AT_BOUND * typical.width;
    if (fabs(r) <= blur || (is_free && fabs(r) <= ON_PLANE * typical.residual))
      out->residuals[i] = 0;
  }
  return gap <= PROMISED_GAP * cost + noise;
}

/* Is X'a + pull zero on every column that counts? */
static bool is_balanced(tl_context *context, const tl_reduced *reduced, const tl_problem *problem,
                        scales typical, const double *dual) {
  const tl_design *x = &reduced->design;
  const tl_compressed *rows = &reduced->z->gram.rows;
  double *sum = TL_ZEROS(context, double, x->p), *size = TL_ZEROS(context, double, x->p);
  double all_sizes = 0;
  x->accumulate(context, x, (tl_range){0, x->n}, dual, sum);
  if (problem->pull) tl_dense(context)->add_scaled(x->p, 1, problem->pull, sum);
  for (int i = 0; i < x->n; i++) {
    const double own = reduced->presence[i] * typical.width + fabs(dual[i]);
    all_sizes += own;
    for (int e = rows->start[i]; e < rows->start[i + 1]; e++)
      size[rows->index[e]] += own * fabs(tl_compressed_value(rows, e));
  }
  double worst = 0;
  for (int j = 0; j < x->p; j++) {
    const bool is_sparse = j < rows->length;
    if (is_sparse && reduced->z->left_out[j]) continue;
    worst = fmax(worst, fabs(sum[j]) / (is_sparse ? size[j] : all_sizes));
  }
  return worst <= IMBALANCE;
}

static tl_status fit_reduced(tl_context *context, const tl_reduced *reduced,
                             const tl_problem *problem, int max_iterations, tl_solution *out) {
  const tl_design *x = &reduced->design;
  const tl_mark mark = tl_mark_now(context);
  double *const original = out->coef;
  out->coef = TL_NEW(context, double, x->p);
  const tl_interior_settings settings = {.gap = AIMED_GAP, .max_iterations = max_iterations};
  const tl_status status = tl_interior_solve_on(context, x, problem, &settings, out);
  tl_reduced_expand(reduced, out->coef, original);
  out->coef = original;
  const scales typical = scales_of(problem, out->residuals, x->n);
  const bool is_certified = closes_gap(x, problem, typical, out) &&
                            is_balanced(context, reduced, problem, typical, out->dual);
  tl_release(context, mark);
  if (is_certified) return TL_OK;
  return status == TL_OK ? TL_NUMERICAL_FAILURE : status;
}

tl_status tl_fit_sparse(tl_context *context, const tl_sparse_problem *sparse, tl_solution *out) {
  tl_problem problem = sparse->problem;
  double *presence = TL_NEW(context, double, sparse->z.n);
  for (int i = 0; i < sparse->z.n; i++) presence[i] = tl_row_is_present(&problem.slopes, i);
  tl_reduced reduced;
  tl_status status =
      tl_reduce(context, &sparse->z, &problem.x, presence, &sparse->library, &reduced);
  if (status == TL_OK && problem.pull) {
    double *pull = TL_NEW(context, double, reduced.design.p);
    tl_reduced_pull(&reduced, problem.pull, pull);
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
