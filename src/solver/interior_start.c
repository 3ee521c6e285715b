/* The interior point's first iterate. */
#include "linalg/matrix.h"
#include "sample/select.h"
#include "solver/interior_state.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SCALE_SAMPLE = 128 }; /* rows that the typical sizes are taken from */

/* The first complementarity products, as a share of a typical row's cost. */
static const double FIRST_TARGET = 0.1, WARM_TARGET = 0.4;

/* And at least this share of the costliest row's: the steps aim at the mean product, and stall if
 * that dwarfs the others. */
static const double LEAST_TARGET = 1e-10;

/* The first duals keep this share of their range from its ends. */
static const double FIRST_MARGIN = 1e-4;
/* An equation's dual moves in one step as if its slopes were this many typical ones. */
static const double EQUATION_REACH = 10;

/* A residual within this many roundings of the response may be an exact fit. */
static const double EXACT_FIT = 1e5;

typedef double (*row_measure)(const interior *work, int i);

static double slope_width(const interior *work, int i) {
  return tl_slope_hi(&work->problem->slopes, i) - tl_slope_lo(&work->problem->slopes, i);
}

static double response_size(const interior *work, int i) { return fabs(work->problem->y[i]); }
static double residual_size(const interior *work, int i) { return fabs(work->rows.residual[i]); }
/* Least squares fits some rows exactly, such as those alone in a group, and they may be most. */
static double clear_residual(const interior *work, int i) {
  const double size = residual_size(work, i);
  return size > EXACT_FIT * (work->rounding + DBL_EPSILON * response_size(work, i)) ? size : 0;
}
static double row_size(const interior *work, int i) { return work->x->row_size(work->x, i); }

/* The median of the non-zero measures, over a spread of the rows that have two finite slopes. */
static double typical(const interior *work, row_measure measure, double fallback) {
  const int n = work->x->n;
  double sizes[SCALE_SAMPLE];
  for (int stride = tl_block_count(n, SCALE_SAMPLE); stride > 0; stride /= 2) {
    int count = 0;
    for (int k = 0; k < n / stride && count < SCALE_SAMPLE; k++) {
      const int i = k * stride + k % stride;
      const double width = slope_width(work, i);
      const double size = width > 0 && isfinite(width) ? measure(work, i) : 0;
      if (size > 0) sizes[count++] = size;
    }
    if (count > 0) return tl_select(sizes, count, count / 2);
  }
  return fallback;
}

static double largest_cost(const interior *work) {
  double largest = 0;
  for (int i = 0; i < work->x->n; i++) {
    const double cost = slope_width(work, i) * residual_size(work, i);
    if (cost > largest && isfinite(cost)) largest = cost;
  }
  return largest;
}

/* A constraint means the same at any scale, so it starts as if it had that of a typical row. */
static double constraint_scale(const interior *work, int i) {
  const double size = row_size(work, i);
  return size > 0 ? size / work->typical_row : 1;
}

static void least_squares_step(const tl_context *context, const interior *work, tl_range rows,
                               tally *own) {
  double rhs[TL_BLOCK_ROWS];
  for (int k = 0; k < rows.count; k++) {
    const int i = rows.from + k;
    const double width = slope_width(work, i);
    const double weight =
        isfinite(width) ? width : work->typical_width / pow(constraint_scale(work, i), 2);
    work->rows.weight[i] = weight;
    rhs[k] = weight * work->problem->y[i];
  }
  work->x->accumulate(context, work->x, rows, rhs, own->rhs);
}

static tl_status start_from_least_squares(interior *work) {
  const tl_design *x = work->x;
  memcpy(work->coef, tl_interior_pass(work, least_squares_step).rhs, (size_t)x->p * sizeof(double));
  const tl_status status = x->factor(work->context, x, work->rows.weight);
  if (status == TL_OK) x->solve(work->context, x, TL_ROUGH_SOLVE, work->coef);
  return status;
}

static void start_constraint(const interior *work, int i, double lo, double hi) {
  const tl_barrier_rows *rows = &work->rows;
  const double scale = constraint_scale(work, i), usual = work->typical_width / scale;
  const double slack = fmax(usual, isfinite(lo) ? -lo : isfinite(hi) ? hi : 0);
  const double clearance =
      fabs(rows->residual[i]) + work->typical_width * work->typical_residual / slack;
  if (isfinite(lo)) {
    rows->below[i] = clearance;
    rows->to_lo[i] = slack;
    rows->dual[i] = lo + slack;
  } else if (isfinite(hi)) {
    rows->above[i] = clearance;
    rows->to_hi[i] = slack;
    rows->dual[i] = hi - slack;
  } else {
    rows->to_hi[i] = EQUATION_REACH * slack;
  }
}

static void start_row(const interior *work, int i, double lo, double hi) {
  const tl_barrier_rows *rows = &work->rows;
  const double r = rows->residual[i], clearance = work->plan.target / (hi - lo);
  /* With no pull, a = 0 satisfies X'a + pull = 0. */
  const double margin = FIRST_MARGIN * (hi - lo);
  const double nearest = lo + margin > 0 ? lo + margin : hi - margin < 0 ? hi - margin : 0;
  rows->dual[i] = lo < 0 && hi > 0 ? nearest : (lo + hi) / 2;
  rows->to_hi[i] = hi - rows->dual[i];
  rows->to_lo[i] = rows->dual[i] - lo;
  rows->above[i] = (r > 0 ? r : 0) + clearance;
  rows->below[i] = (r < 0 ? -r : 0) + clearance;
}

/* On the central path: both products equal the target. The dual is then a smoothed score, which
 * nearly balances if the start is near the optimum. */
static void centre_row(const interior *work, int i, double lo, double hi) {
  const tl_barrier_rows *rows = &work->rows;
  const double r = rows->residual[i], clearance = work->plan.target / (hi - lo);
  const double root = hypot(r, 2 * clearance);
  rows->above[i] = clearance + (root + r) / 2;
  rows->below[i] = clearance + (root - r) / 2;
  rows->to_hi[i] = work->plan.target / rows->above[i];
  rows->to_lo[i] = work->plan.target / rows->below[i];
  rows->dual[i] = r > 0 ? hi - rows->to_hi[i] : lo + rows->to_lo[i];
}

/* Counts the pairs in `products`. */
static void start_step(const tl_context *context, const interior *work, tl_range rows, tally *own) {
  (void)context;
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    const double lo = tl_slope_lo(&work->problem->slopes, i);
    const double hi = tl_slope_hi(&work->problem->slopes, i);
    if (isinf(hi - lo))
      start_constraint(work, i, lo, hi);
    else if (lo < hi)
      (work->is_warm ? centre_row : start_row)(work, i, lo, hi);
    else
      work->rows.dual[i] = lo;
    own->sums.products += (work->rows.above[i] > 0) + (work->rows.below[i] > 0);
  }
}

tl_status tl_interior_start(interior *work, const double *coef) {
  work->typical_width = typical(work, slope_width, 1);
  work->typical_row = typical(work, row_size, 1);
  work->is_warm = coef && work->problem->pull; /* with no pull, zero duals balance exactly */
  if (coef) {
    memcpy(work->coef, coef, (size_t)work->x->p * sizeof *coef);
  } else {
    const tl_status status = start_from_least_squares(work);
    if (status != TL_OK) return status;
  }
  tl_interior_refresh(work);
  const double usual = typical(work, residual_size, 0);
  const double response = typical(work, response_size, usual > 0 ? usual : 1);
  work->rounding = DBL_EPSILON * response;
  const double residual = coef ? usual : typical(work, clear_residual, usual);
  work->typical_residual = residual > 0 ? fmax(residual, work->rounding) : response;
  const double target =
      (work->is_warm ? WARM_TARGET : FIRST_TARGET) * work->typical_width * work->typical_residual;
  work->plan = (tl_barrier_plan){.target = fmax(target, LEAST_TARGET * largest_cost(work)),
                                 .cost_cap = INFINITY};
  work->pairs = fmax(tl_interior_pass(work, start_step).sums.products, 1);
  return TL_OK;
}
