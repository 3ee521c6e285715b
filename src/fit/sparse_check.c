#include "fit/sparse_check.h"

#include "sample/select.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const double PROMISED_GAP = 1e-10;
/* X'a + pull as a share of its terms. The gap is out by that times the error of the fitted values.
 */
static const double AIMED_IMBALANCE = 1e-13, PROMISED_IMBALANCE = 1e-9;
/* A residual below this share of the mean one is zero, if its dual is not at a bound. */
static const double ON_PLANE = 1e-7, AT_BOUND = 1e-7;
enum { REBALANCE_ROUNDS = 3, OUTLYING = 10, SUM_ULPS = 4 };

/* Does the dual of row i claim that the row is on the plane? */
static bool is_free(const tl_slopes *slopes, const tl_solution *fit, int i, double usual_width) {
  const double width = tl_slope_hi(slopes, i) - tl_slope_lo(slopes, i);
  return fabs(tl_slope_at(slopes, i, fit->residuals[i]) - fit->dual[i]) >
         AT_BOUND * (isinf(width) ? usual_width : width);
}

static double median_or(double *v, int count, double fallback) {
  return count > 0 ? tl_select(v, count, (count - 1) / 2) : fallback;
}

static tl_sparse_scales scales_of(tl_context *context, const tl_problem *problem,
                                  const tl_solution *fit, int n) {
  double *responses = TL_NEW(context, double, n), *distances = TL_NEW(context, double, n);
  double *widths = TL_NEW(context, double, n), all_widths = 0, total = 0;
  int count = 0, nonzero = 0, off_plane = 0;
  bool is_all_zero = true;
  for (int i = 0; i < n; i++) {
    const double width = tl_slope_hi(&problem->slopes, i) - tl_slope_lo(&problem->slopes, i);
    is_all_zero &= width == 0 || problem->y[i] == 0;
    if (width == 0 || isinf(width)) continue;
    all_widths += widths[count] = width;
    total += distances[off_plane] = fabs(fit->residuals[i]);
    off_plane += !is_free(&problem->slopes, fit, i, width);
    responses[nonzero] = fabs(problem->y[i]);
    nonzero += problem->y[i] != 0;
    count++;
  }
  const double median_width = median_or(widths, count, 1);
  if (count == 0 || is_all_zero)
    return (tl_sparse_scales){count > 0 ? all_widths / count : 1, 1, 1, median_width};
  const double mean = total / count, response = median_or(responses, nonzero, mean);
  const double residual = fmin(median_or(distances, off_plane, mean), OUTLYING * response);
  return (tl_sparse_scales){all_widths / count, residual, response, median_width};
}

/* Is the duality gap small, and every constraint met? Each response may move by its own rounding,
 * and far ones move in, so that no outlier hides the other rows' gap. `gap` is what the imbalance
 * adds. */
static bool closes_gap(const tl_problem *problem, tl_sparse_scales typical, const tl_solution *fit,
                       int n, double gap) {
  double cost = 0;
  for (int i = 0; i < n; i++) {
    const double r = fit->residuals[i], slope = tl_slope_at(&problem->slopes, i, r);
    const double distance = fabs(r) - tl_rounding_of(typical, problem->y[i]);
    if (distance <= 0 || !tl_row_is_present(&problem->slopes, i)) continue;
    if (isinf(slope) && distance <= PROMISED_GAP * typical.residual) continue;
    if (isinf(slope)) return false;
    const bool is_near = is_free(&problem->slopes, fit, i, typical.width);
    const double counted = fmin(distance, TL_DISTANT * typical.residual);
    gap += fabs(slope - fit->dual[i]) * (is_near ? distance : counted);
    cost += fabs(slope) * counted;
  }
  return gap <= PROMISED_GAP * cost + n * typical.width * tl_rounding_of(typical, 0);
}

/* Sets the loss, and then the residuals on the plane to zero. */
static void finish(const tl_problem *problem, tl_sparse_scales typical, int n, tl_solution *fit) {
  long double loss = 0;
  for (int i = 0; i < n; i++) {
    const double r = fit->residuals[i], slope = tl_slope_at(&problem->slopes, i, r);
    if (isfinite(slope)) loss += slope * r;
    if (!tl_row_is_present(&problem->slopes, i)) continue;
    const double weight = fmax(isfinite(slope) ? fabs(slope) / typical.width : 1, 1);
    const bool is_small = weight * fabs(r) <= ON_PLANE * typical.residual;
    if (fabs(r) <= tl_rounding_of(typical, problem->y[i]) ||
        (is_small && is_free(&problem->slopes, fit, i, typical.width)))
      fit->residuals[i] = 0;
  }
  fit->loss = (double)loss;
}

/* The size of X'a + pull relative to its terms. */
typedef struct {
  double total; /* over the columns, with each weighted by its share of the rows */
  double worst;
} imbalance;

/* Sets sum = X'a + pull. */
static imbalance imbalance_of(tl_context *context, const tl_reduced *reduced,
                              const tl_problem *problem, tl_sparse_scales typical,
                              const double *dual, double *sum) {
  const tl_design *x = &reduced->design;
  const tl_sparse_gram *gram = &reduced->z->gram;
  const tl_compressed *rows = &gram->rows;
  double *size = TL_ZEROS(context, double, x->p), all_sizes = 0;
  for (int j = 0; j < x->p; j++) sum[j] = problem->pull ? problem->pull[j] : 0;
  x->accumulate(context, x, (tl_range){0, x->n}, dual, sum);
  for (int i = 0; i < x->n; i++) {
    const double own = reduced->presence[i] * typical.median_width + fabs(dual[i]);
    all_sizes += own;
    for (int e = rows->start[i]; e < rows->start[i + 1]; e++)
      size[rows->index[e]] += own * fabs(tl_compressed_value(rows, e));
  }
  imbalance found = {0, 0};
  for (int j = 0; j < x->p; j++) {
    const bool is_sparse = j < rows->length;
    if (is_sparse && reduced->z->left_out[j]) continue;
    const double filled = is_sparse ? tl_line_count(&gram->columns, gram->order[j]) : x->n;
    const double own = fabs(sum[j]) / (is_sparse ? size[j] : all_sizes);
    found = (imbalance){found.total + own * filled / x->n, fmax(found.worst, own)};
  }
  return found;
}

/* The square of each dual's distance from its bounds, with a limit so that the rounding of wide
 * rows does not swamp the others. */
static double *room_weights(tl_context *context, const tl_slopes *slopes, tl_sparse_scales typical,
                            const double *dual, int n) {
  double *weight = TL_NEW(context, double, n);
  for (int i = 0; i < n; i++) {
    const double room = fmin(dual[i] - tl_slope_lo(slopes, i), tl_slope_hi(slopes, i) - dual[i]);
    const double share = fmin(fmax(room / typical.width, DBL_EPSILON), 1);
    weight[i] = tl_row_is_present(slopes, i) ? share * share : 0;
  }
  return weight;
}

/* Rows with very wide slopes leave rounding error in the duals. The correction goes to the rows
 * whose duals have room for it. Returns the imbalance that is left. */
static imbalance rebalance(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, tl_sparse_scales typical, double *dual) {
  const tl_design *x = &reduced->design;
  double *sum = TL_NEW(context, double, x->p), *trial = TL_NEW(context, double, x->n);
  const double *weight = room_weights(context, &problem->slopes, typical, dual, x->n);
  imbalance least = imbalance_of(context, reduced, problem, typical, dual, sum);
  for (int round = 0; round < REBALANCE_ROUNDS && least.total > AIMED_IMBALANCE; round++) {
    if (round == 0 && x->factor(context, x, weight) != TL_OK) break;
    x->solve(context, x, TL_FINE_SOLVE, sum);
    x->multiply(context, x, (tl_range){0, x->n}, sum, trial);
    for (int i = 0; i < x->n; i++)
      trial[i] = fmin(fmax(dual[i] - weight[i] * trial[i], tl_slope_lo(&problem->slopes, i)),
                      tl_slope_hi(&problem->slopes, i));
    const imbalance left = imbalance_of(context, reduced, problem, typical, trial, sum);
    if (!(left.total < least.total)) break;
    least = left;
    memcpy(dual, trial, (size_t)x->n * sizeof *dual);
  }
  return least;
}

/* (X'a + pull)'(b - origin): large if rounding let b wander along a direction that only rows with
 * very little weight determine. */
static double unbalanced_gap(tl_context *context, const tl_design *x, const double *pull,
                             const double *origin, const tl_solution *fit) {
  double *sum = pull ? TL_CLONE(context, double, pull, x->p) : TL_ZEROS(context, double, x->p);
  x->accumulate(context, x, (tl_range){0, x->n}, fit->dual, sum);
  double gap = 0;
  for (int j = 0; j < x->p; j++) gap += sum[j] * (fit->coef[j] - (origin ? origin[j] : 0));
  return fabs(gap);
}

/* An imbalance tilts the loss, which counts most if the plane belongs at a far outlier. Is that
 * tilt negligible even over such a distance? */
static bool holds_far_off(const tl_problem *problem, tl_sparse_scales typical,
                          const tl_solution *fit, int n, imbalance left) {
  double farthest = 0, cost = 0;
  for (int i = 0; i < n; i++) {
    const double r = fit->residuals[i], slope = tl_slope_at(&problem->slopes, i, r);
    if (isinf(slope) || !tl_row_is_present(&problem->slopes, i)) continue;
    farthest = fmax(farthest, fabs(r));
    cost += fabs(slope * r);
  }
  const double tilt = (left.worst - SUM_ULPS * DBL_EPSILON) * typical.median_width;
  return farthest <= TL_DISTANT * tl_clear_residual(typical) ||
         tilt * farthest <= PROMISED_GAP * cost;
}

tl_verdict tl_sparse_check(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, const double *origin, tl_solution *fit) {
  const tl_design *x = &reduced->design;
  const tl_mark mark = tl_mark_now(context);
  const tl_sparse_scales typical = scales_of(context, problem, fit, x->n);
  const imbalance left = rebalance(context, reduced, problem, typical, fit->dual);
  const double added = unbalanced_gap(context, x, problem->pull, origin, fit);
  tl_release(context, mark);
  const bool is_optimal =
      left.total <= PROMISED_IMBALANCE && closes_gap(problem, typical, fit, x->n, added);
  if (is_optimal) finish(problem, typical, x->n, fit);
  return (tl_verdict){is_optimal, !holds_far_off(problem, typical, fit, x->n, left), typical};
}
