#include "driver/sparse.h"

#include "design/reduced.h"
#include "kernel/dense.h"
#include "linalg/select.h"
#include "solver/interior.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The last steps are long, so aiming well past the promised gap costs about one more. They
 * also lose the most digits, so a fit that cannot be certified is made again without them. */
static const double AIMED_GAP = 1e-13, CAUTIOUS_GAP = 5e-11, PROMISED_GAP = 1e-10;
/* X'a + pull as a share of its terms. The gap is out by that times the error of the fitted values.
 */
static const double AIMED_IMBALANCE = 1e-13, PROMISED_IMBALANCE = 1e-9;
/* A residual below this share of the mean one is zero, if its dual is not at a bound. */
static const double ON_PLANE = 1e-7, AT_BOUND = 1e-7;
enum { ROUNDING_ULPS = 64, REBALANCE_ROUNDS = 3, OUTLYING = 10 };

/* Typical sizes on the rows that have two finite slopes, which no outlying response can inflate. */
typedef struct {
  double width, residual, response;
} scales;

static scales scales_of(tl_context *context, const tl_problem *problem, const double *residuals,
                        int n) {
  double *responses = TL_NEW(context, double, n), widths = 0, distances = 0;
  int count = 0, nonzero = 0;
  for (int i = 0; i < n; i++) {
    const double width = tl_slope_hi(&problem->slopes, i) - tl_slope_lo(&problem->slopes, i);
    if (width == 0 || isinf(width)) continue;
    widths += width;
    distances += fabs(residuals[i]);
    responses[nonzero] = fabs(problem->y[i]);
    nonzero += problem->y[i] != 0;
    count++;
  }
  if (count == 0) return (scales){1, 1, 1};
  const double mean = distances / count;
  const double response = nonzero > 0 ? tl_select(responses, nonzero, (nonzero - 1) / 2) : mean;
  return (scales){widths / count, fmin(mean, OUTLYING * response), response};
}

/* Is the duality gap small, and every constraint met? Sets the residuals on the plane to zero. */
static bool closes_gap(const tl_design *x, const tl_problem *problem, scales typical,
                       tl_solution *out) {
  const double rounding = ROUNDING_ULPS * DBL_EPSILON * (typical.response + typical.residual);
  double gap = 0, cost = 0, noise = 0;
  for (int i = 0; i < x->n; i++) {
    const double lo = tl_slope_lo(&problem->slopes, i), hi = tl_slope_hi(&problem->slopes, i);
    const double r = out->residuals[i], slope = r > 0 ? hi : lo, a = out->dual[i];
    const double blur = rounding + ROUNDING_ULPS * DBL_EPSILON * fabs(problem->y[i]);
    if (!(lo < hi)) continue;
    if (isfinite(slope)) {
      gap += (slope - a) * r;
      cost += fabs(slope * r);
      noise += typical.width * (blur + ROUNDING_ULPS * DBL_EPSILON * fabs(r));
    } else if (!(fabs(r) <= PROMISED_GAP * typical.residual + blur)) {
      return false;
    }
    const double width = isinf(hi - lo) ? typical.width : hi - lo;
    const double weight = fmax(isfinite(slope) ? fabs(slope) / typical.width : 1, 1);
    const bool is_free = fabs(slope - a) > AT_BOUND * width;
    if (fabs(r) <= blur || (is_free && weight * fabs(r) <= ON_PLANE * typical.residual))
      out->residuals[i] = 0;
  }
  return gap <= PROMISED_GAP * cost + noise;
}

/* Sets sum = X'a + pull, and returns the sum of each column's share of the sizes of its terms,
 * times its share of the rows. */
static double imbalance_of(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, scales typical, const double *dual,
                           double *sum) {
  const tl_design *x = &reduced->design;
  const tl_compressed *rows = &reduced->z->gram.rows;
  double *size = TL_ZEROS(context, double, x->p), all_sizes = 0, total = 0;
  for (int j = 0; j < x->p; j++) sum[j] = problem->pull ? problem->pull[j] : 0;
  x->accumulate(context, x, (tl_range){0, x->n}, dual, sum);
  for (int i = 0; i < x->n; i++) {
    const double own = reduced->presence[i] * typical.width + fabs(dual[i]);
    all_sizes += own;
    for (int e = rows->start[i]; e < rows->start[i + 1]; e++)
      size[rows->index[e]] += own * fabs(tl_compressed_value(rows, e));
  }
  for (int j = 0; j < rows->length; j++) {
    const double filled = tl_line_count(&reduced->z->gram.columns, reduced->z->gram.order[j]);
    if (!reduced->z->left_out[j]) total += fabs(sum[j]) / size[j] * filled / x->n;
  }
  for (int j = rows->length; j < x->p; j++) total += fabs(sum[j]) / all_sizes;
  return total;
}

/* Rows with very wide slopes leave rounding error in the duals. The Newton weights put the
 * correction on the rows whose duals have room for it. Returns the imbalance that is left. */
static double rebalance(tl_context *context, const tl_reduced *reduced, const tl_problem *problem,
                        scales typical, const double *weight, double *dual) {
  const tl_design *x = &reduced->design;
  double *sum = TL_NEW(context, double, x->p), *trial = TL_NEW(context, double, x->n);
  double least = imbalance_of(context, reduced, problem, typical, dual, sum);
  for (int round = 0; round < REBALANCE_ROUNDS && least > AIMED_IMBALANCE; round++) {
    if (round == 0 && x->factor(context, x, weight) != TL_OK) break;
    x->solve(context, x, sum);
    x->multiply(context, x, (tl_range){0, x->n}, sum, trial);
    for (int i = 0; i < x->n; i++)
      trial[i] = fmin(fmax(dual[i] - weight[i] * trial[i], tl_slope_lo(&problem->slopes, i)),
                      tl_slope_hi(&problem->slopes, i));
    const double imbalance = imbalance_of(context, reduced, problem, typical, trial, sum);
    if (!(imbalance < least)) break;
    least = imbalance;
    memcpy(dual, trial, (size_t)x->n * sizeof *dual);
  }
  return least;
}

static tl_status fit_reduced(tl_context *context, const tl_reduced *reduced,
                             const tl_problem *problem, tl_interior_settings settings,
                             tl_solution *out) {
  const tl_design *x = &reduced->design;
  const tl_mark mark = tl_mark_now(context);
  double *const original = out->coef;
  out->coef = TL_NEW(context, double, x->p);
  settings.weight = TL_NEW(context, double, x->n);
  const tl_status status = tl_interior_solve_on(context, x, problem, &settings, out);
  tl_reduced_expand(reduced, out->coef, original);
  out->coef = original;
  const scales typical = scales_of(context, problem, out->residuals, x->n);
  const double imbalance =
      rebalance(context, reduced, problem, typical, settings.weight, out->dual);
  const bool is_certified = imbalance <= PROMISED_IMBALANCE && closes_gap(x, problem, typical, out);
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
    tl_interior_settings settings = {.gap = AIMED_GAP, .max_iterations = sparse->max_iterations};
    status = fit_reduced(context, &reduced, &problem, settings, &out[k]);
    settings.gap = CAUTIOUS_GAP;
    if (status == TL_NUMERICAL_FAILURE)
      status = fit_reduced(context, &reduced, &problem, settings, &out[k]);
  }
  if (status != TL_OK || !sparse->rank) return status;
  return tl_reduced_alias(context, &reduced, sparse->rank, sparse->problem.pull, sparse->count,
                          out->coef);
}
