#include "fit/sparse_refine.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "solver/interior.h"

#include <math.h>
#include <string.h>

enum { MOST_SOLVES = 24, MOST_FAILURES = 5, MOST_STEPS = 150 };
/* The duals may move this many times their estimated error, and that much more after a failure. */
static const double DUAL_MARGIN = 1e3;
/* A solve tells a dual from its slope down to this share of the largest. */
static const double RESOLVED = 1e-6;

/* An answer to be improved, and how far from it the next may lie. */
typedef struct {
  double *coef, *residual, *dual;
  double reach, dual_reach;
} origin;

static double clamp(double v, double lo, double hi) { return fmin(fmax(v, lo), hi); }

/* The first 26 bits, whose products are exact. */
static double leading_bits(double v) {
  uint64_t bits;
  memcpy(&bits, &v, sizeof bits);
  bits &= ~UINT64_C(0) << 27;
  memcpy(&v, &bits, sizeof v);
  return v;
}

/* sum + error += a b, in twice the precision, whether or not the compiler fuses operations. */
static void add_product(double a, double b, double *sum, double *error) {
  const double a_high = leading_bits(a), b_high = leading_bits(b);
  const double parts[] = {a_high * b_high, a_high * (b - b_high), (a - a_high) * b_high,
                          (a - a_high) * (b - b_high)};
  for (int k = 0; k < 4; k++) {
    const double total = *sum + parts[k], absorbed = total - *sum;
    *error += (*sum - (total - absorbed)) + (parts[k] - absorbed);
    *sum = total;
  }
}

static double exact_residual(const tl_reduced *reduced, const double *coef, int i, double y) {
  const tl_compressed *rows = &reduced->z->gram.rows;
  double error = 0;
  for (int e = rows->start[i]; e < rows->start[i + 1]; e++)
    add_product(tl_compressed_value(rows, e), -coef[rows->index[e]], &y, &error);
  for (int k = 0; k < reduced->kept; k++)
    add_product(reduced->dense.column[k][i], -coef[rows->length + k], &y, &error);
  return y + error;
}

/* X'a + pull. The rounding of a plain sum could be more than the light rows can balance. */
static const double *exact_imbalance(tl_context *context, const tl_reduced *reduced,
                                     const double *pull, const double *dual) {
  const tl_compressed *rows = &reduced->z->gram.rows;
  const int p = reduced->design.p;
  double *sum = pull ? TL_CLONE(context, double, pull, p) : TL_ZEROS(context, double, p);
  double *error = TL_ZEROS(context, double, p);
  for (int i = 0; i < rows->lines; i++) {
    for (int e = rows->start[i]; e < rows->start[i + 1]; e++)
      add_product(tl_compressed_value(rows, e), dual[i], &sum[rows->index[e]],
                  &error[rows->index[e]]);
    for (int k = 0, j = rows->length; j < p; k++, j++)
      add_product(reduced->dense.column[k][i], dual[i], &sum[j], &error[j]);
  }
  tl_dense(context)->add_scaled(p, 1, error, sum);
  return sum;
}

/* How far the dual of row i lies from the slope that its residual asks for. */
static double slack_of(const tl_problem *problem, const tl_solution *fit, int i) {
  return fabs(tl_slope_at(&problem->slopes, i, fit->residuals[i]) - fit->dual[i]);
}

/* The largest imbalance, and the slacks; those count less where the residual is small enough to be
 * the one in error. */
static double dual_error(tl_context *context, const tl_reduced *reduced, const tl_problem *problem,
                         tl_sparse_scales typical, const tl_solution *fit) {
  const tl_mark mark = tl_mark_now(context);
  const double *imbalance = exact_imbalance(context, reduced, problem->pull, fit->dual);
  double error = 0;
  for (int j = 0; j < reduced->design.p; j++) error = fmax(error, fabs(imbalance[j]));
  for (int i = 0; i < reduced->design.n; i++) {
    const double slack = slack_of(problem, fit, i);
    const double distance = fabs(fit->residuals[i]) - tl_rounding_of(typical, problem->y[i]);
    error +=
        (isinf(slack) ? typical.width : slack) * clamp(distance / tl_clear_residual(typical), 0, 1);
  }
  tl_release(context, mark);
  return error;
}

/* The next plane must be able to undo the rounding of the coefficients, and to get to any far row
 * whose cut-off residual stopped the last one. */
static void move_origin(const tl_reduced *reduced, const tl_problem *problem,
                        tl_sparse_scales typical, const tl_solution *fit, origin *from) {
  const int n = reduced->design.n;
  double largest_dual = 0, farthest = tl_clear_residual(typical);
  for (int i = 0; i < n; i++) largest_dual = fmax(largest_dual, fabs(fit->dual[i]));
  const double resolved = RESOLVED * fmin(largest_dual, from->dual_reach);
  for (int i = 0; i < n; i++) {
    const double before = from->residual[i], r = fit->residuals[i];
    const bool has_stopped =
        copysign(1, before) * (before - r) > fmin(fabs(before), from->reach) / 2;
    from->residual[i] = exact_residual(reduced, fit->coef, i, problem->y[i]);
    farthest = fmax(farthest, fabs(from->residual[i] - r));
    if (has_stopped && slack_of(problem, fit, i) > resolved) farthest = fmax(farthest, fabs(r));
  }
  from->reach = TL_DISTANT * farthest;
  memcpy(from->coef, fit->coef, (size_t)reduced->design.p * sizeof *from->coef);
  memcpy(from->dual, fit->dual, (size_t)n * sizeof *from->dual);
}

/* What a dual has beyond its reach is held fixed, and joins the pull. */
static tl_status solve_from(tl_context *context, const tl_reduced *reduced,
                            const tl_problem *problem, const origin *from, tl_solution *fit) {
  const tl_design *x = &reduced->design;
  const tl_slopes *slopes = &problem->slopes;
  const tl_mark mark = tl_mark_now(context);
  double **columns = tl_columns_new(context, x->n, 4);
  double *y = columns[0], *lo = columns[1], *hi = columns[2], *fixed = columns[3];
  for (int i = 0; i < x->n; i++) {
    y[i] = clamp(from->residual[i], -from->reach, from->reach);
    fixed[i] = from->dual[i] - clamp(from->dual[i], -from->dual_reach, from->dual_reach);
    lo[i] = tl_slope_lo(slopes, i) - fixed[i];
    hi[i] = tl_slope_hi(slopes, i) - fixed[i];
    if (isfinite(lo[i])) lo[i] = fmax(lo[i], from->dual[i] - fixed[i] - from->dual_reach);
    if (isfinite(hi[i])) hi[i] = fmin(hi[i], from->dual[i] - fixed[i] + from->dual_reach);
  }
  const tl_problem change = {.y = y,
                             .slopes = {.row_lo = lo, .row_hi = hi},
                             .pull = exact_imbalance(context, reduced, problem->pull, fixed)};
  const tl_interior_settings settings = {.gap = TL_AIMED_GAP, .max_iterations = MOST_STEPS};
  const tl_status status = tl_interior_solve_on(context, x, &change, &settings, fit);
  tl_dense(context)->add_scaled(x->p, 1, from->coef, fit->coef);
  for (int i = 0; i < x->n; i++) {
    fit->residuals[i] += from->residual[i] - y[i];
    fit->dual[i] = clamp(fixed[i] + fit->dual[i], tl_slope_lo(slopes, i), tl_slope_hi(slopes, i));
  }
  tl_release(context, mark);
  return status;
}

tl_status tl_sparse_refine(tl_context *context, const tl_reduced *reduced,
                           const tl_problem *problem, tl_verdict verdict, tl_solution *fit) {
  const tl_design *x = &reduced->design;
  origin from = {.coef = TL_NEW(context, double, x->p),
                 .residual = TL_CLONE(context, double, problem->y, x->n),
                 .dual = TL_NEW(context, double, x->n),
                 .reach = INFINITY,
                 .dual_reach = INFINITY};
  tl_status status = TL_OK;
  double error_at_origin = INFINITY;
  for (int solves = 0, failures = 0; solves < MOST_SOLVES && failures < MOST_FAILURES; solves++) {
    const double error = dual_error(context, reduced, problem, verdict.typical, fit);
    if (verdict.is_optimal && error > RESOLVED * from.dual_reach) return TL_OK;
    if (status == TL_OK || error < error_at_origin) {
      move_origin(reduced, problem, verdict.typical, fit, &from);
      /* Duals that crept have further to go than their error showed. */
      const bool has_crept = error > error_at_origin / 2 && error <= error_at_origin;
      if (!has_crept) from.dual_reach = error;
      error_at_origin = error;
    } else {
      failures++;
    }
    from.dual_reach *= DUAL_MARGIN;
    status = solve_from(context, reduced, problem, &from, fit);
    verdict = tl_sparse_check(context, reduced, problem, from.coef, fit);
    if (verdict.is_optimal && !verdict.is_tilted) return TL_OK;
  }
  return TL_NUMERICAL_FAILURE;
}
