#include "resample/replicate.h"
#include "fit/fit.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

static double weight_of(const tl_bootstrap *plan, int i) {
  return plan->problem.slopes.weight ? plan->problem.slopes.weight[i] : 1;
}

/* Does the draw act through the pull alone? */
static bool tilts(const tl_bootstrap *plan) { return plan->effect >= TL_BOOT_GRADIENT; }

tl_boot_level tl_boot_level_new(const tl_bootstrap *plan, int index) {
  const int n = plan->problem.x.n, p = plan->problem.x.p;
  const double tau = plan->tau[index];
  return (tl_boot_level){.plan = plan,
                         .tau = tau,
                         .coef = plan->coef + tl_offset(p, index),
                         .scale = plan->scale ? plan->scale + tl_offset(n, index) : NULL,
                         .crossings = sqrt(tau * (1 - tau) * n * p)};
}

/* The fit's residuals; for the wild bootstrap, the least size that a draw can give them. */
static void find_residuals(tl_context *context, const tl_boot_level *level, double *out) {
  const tl_problem *problem = &level->plan->problem;
  if (level->plan->effect != TL_BOOT_WILD) {
    tl_matrix_combine(context, &problem->x, -1, level->coef, problem->y, out);
    return;
  }
  const double least = 2 * fmin(level->tau, 1 - level->tau);
  for (int i = 0; i < problem->x.n; i++) out[i] = least * level->scale[i];
}

/* Turns the residuals into the level's `outside`. */
static void set_outside(tl_context *context, tl_boot_level *level, double *residuals) {
  const tl_bootstrap *plan = level->plan;
  const tl_matrix *x = &plan->problem.x;
  for (int i = 0; i < x->n; i++) {
    const double slope = level->tau - (residuals[i] < 0);
    residuals[i] = weight_of(plan, i) * (plan->effect == TL_BOOT_WILD ? 1 : slope);
  }
  for (int k = 0; k < level->x.n; k++) residuals[level->rows[k]] = 0;
  double *pull = TL_ZEROS(context, double, x->p);
  if (tilts(plan)) tl_matrix_accumulate(context, x, residuals, pull);
  level->outside = residuals;
  level->outside_pull = pull;
}

void tl_boot_level_narrow(tl_context *context, tl_boot_level *level, const tl_metric *metric,
                          double typical) {
  const tl_problem *problem = &level->plan->problem;
  const int n = problem->x.n, p = problem->x.p;
  const tl_mark mark = tl_mark_now(context);
  double *residuals = TL_NEW(context, double, n);
  find_residuals(context, level, residuals);
  /* A move of length d is about normal, so it shifts a fitted value with sd s = d / sqrt(p), and
   * crosses 1 / sqrt(2 pi) = 0.4 of the rows within s. One move in some hundreds exceeds the
   * reach. */
  level->crossings = 0.4 * tl_rows_within(metric, n, residuals, typical / sqrt(p), NULL);
  level->reach = typical * (1.1 + 2 / sqrt(p));
  const int count = tl_rows_within(metric, n, residuals, level->reach, NULL);
  if (count > n / 2 || count < 2 * p) {
    tl_release(context, mark);
    return;
  }
  int *rows = TL_NEW(context, int, count);
  double *y = TL_NEW(context, double, count);
  tl_rows_within(metric, n, residuals, level->reach, rows);
  for (int k = 0; k < count; k++) y[k] = problem->y[rows[k]];
  level->rows = rows;
  level->x = tl_matrix_rows(context, &problem->x, rows, count);
  level->y = y;
  level->metric = metric;
  set_outside(context, level, residuals);
}

const double *tl_replicate_values(tl_context *context, const tl_bootstrap *plan,
                                  const double *draw) {
  if (tl_scheme_samples(&plan->scheme)) {
    double *counts = TL_ZEROS(context, double, plan->scheme.units);
    for (int k = 0; k < plan->scheme.size; k++) counts[(int)draw[k] - 1]++;
    draw = counts;
  }
  if (!plan->unit && !plan->spread && !plan->mirrored) return draw;
  double *values = TL_NEW(context, double, plan->problem.x.n);
  for (int i = 0; i < plan->problem.x.n; i++) {
    const double v = draw[plan->unit ? plan->unit[i] - 1 : i];
    values[i] = plan->spread ? 1 + plan->spread[i] * (v - 1) : plan->mirrored ? 1 - v : v;
  }
  return values;
}

/* What each of the rows adds to the pull, as a multiple of its x. */
static void find_pushes(const tl_context *context, const tl_boot_level *level, tl_range rows,
                        const double *values, double *out) {
  const int from = rows.from;
  const double *v = values + from, tau = level->tau;
  switch (level->plan->effect) {
  case TL_BOOT_WEIGHT:
    tl_dense(context)->multiply_each(rows.count, v, level->outside + from, out);
    break;
  case TL_BOOT_WILD:
    for (int i = 0; i < rows.count; i++) out[i] = level->outside[from + i] * (tau - (v[i] <= tau));
    break;
  case TL_BOOT_GRADIENT:
    for (int i = 0; i < rows.count; i++) out[i] = -v[i] * level->scale[from + i];
    break;
  default:
    for (int i = 0; i < rows.count; i++)
      out[i] = weight_of(level->plan, from + i) * ((v[i] < tau) - tau);
  }
}

double *tl_replicate_pulls(tl_context *context, const tl_boot_level *level,
                           const double *const *values, int count) {
  const tl_matrix *x = &level->plan->problem.x;
  double *pulls = TL_ZEROS(context, double, tl_offset(x->p, count)), pushes[TL_BLOCK_ROWS];
  if (level->plan->effect == TL_BOOT_PULL) {
    for (int k = 0; k < count; k++)
      memcpy(pulls + tl_offset(x->p, k), values[k], (size_t)x->p * sizeof *pulls);
    return pulls;
  }
  if (!level->rows && !tilts(level->plan)) return pulls;
  for (int block = 0; block < tl_block_count(x->n, TL_BLOCK_ROWS); block++) {
    const tl_range rows = tl_block(x->n, TL_BLOCK_ROWS, block);
    for (int k = 0; k < count; k++) {
      find_pushes(context, level, rows, values[k], pushes);
      tl_dense(context)->accumulate(x, rows, pushes, pulls + tl_offset(x->p, k));
    }
  }
  return pulls;
}

/* Gives `problem` its weights, and its response if wild. It has the given rows, or all if NULL. */
static void apply_draw(tl_context *context, const tl_boot_level *level, const double *values,
                       const int *rows, tl_problem *problem) {
  const tl_bootstrap *plan = level->plan;
  const int n = problem->x.n;
  const bool reweights = plan->effect == TL_BOOT_WEIGHT;
  double *weight = reweights || plan->problem.slopes.weight ? TL_NEW(context, double, n) : NULL;
  for (int k = 0; weight && k < n; k++) {
    const int i = rows ? rows[k] : k;
    weight[k] = weight_of(plan, i) * (reweights ? values[i] : 1);
  }
  problem->slopes = tl_quantile_slopes(level->tau, weight);
  if (plan->effect != TL_BOOT_WILD) return;
  double *y = TL_NEW(context, double, n);
  for (int k = 0; k < n; k++) {
    const int i = rows ? rows[k] : k;
    y[k] = 2 * ((values[i] > level->tau) - level->tau) * level->scale[i];
  }
  problem->y = y;
}

static double objective(tl_context *context, const tl_problem *problem, const double *coef) {
  const tl_matrix *x = &problem->x;
  double *residuals = TL_NEW(context, double, x->n), sum = 0;
  tl_matrix_combine(context, x, -1, coef, problem->y, residuals);
  for (int i = 0; i < x->n; i++)
    sum += fmax(tl_slope_lo(&problem->slopes, i) * residuals[i],
                tl_slope_hi(&problem->slopes, i) * residuals[i]);
  return sum - (problem->pull ? tl_dense(context)->dot(x->p, problem->pull, coef) : 0);
}

static double gain_of(tl_context *context, const tl_problem *problem, const double *from,
                      const double *to) {
  double *point = TL_NEW(context, double, problem->x.p);
  for (int j = 0; j < problem->x.p; j++) point[j] = isnan(to[j]) ? 0 : to[j];
  return objective(context, problem, from) - objective(context, problem, point);
}

/* True if the band's solution is that of all the rows. */
static bool solve_on_band(tl_context *context, const tl_boot_level *level, const double *values,
                          const double *pull, double *coef, double *gain) {
  const int p = level->x.p;
  double *whole_pull = TL_CLONE(context, double, level->outside_pull, p);
  tl_dense(context)->add_scaled(p, 1, pull, whole_pull);
  tl_problem problem = {.x = level->x, .y = level->y, .pull = whole_pull};
  apply_draw(context, level, values, level->rows, &problem);
  const tl_hint hint = {level->coef, level->crossings};
  if (tl_fit(context, &problem, TL_METHOD_SCREEN, &hint, &(tl_solution){.coef = coef}) != TL_OK)
    return false;
  if (!(tl_metric_distance(context, level->metric, level->coef, coef) <= level->reach))
    return false;
  if (gain) *gain = gain_of(context, &problem, level->coef, coef);
  return true;
}

/* Losing a column that is zero on the rows present leaves the other coefficients their meaning.
 * Losing any other, as when a factor's first level is not drawn, may not. */
static bool changes_meaning(const tl_problem *problem, const double *coef) {
  for (int j = 0; j < problem->x.p; j++)
    for (int i = 0; isnan(coef[j]) && i < problem->x.n; i++)
      if (problem->x.column[j][i] != 0 && tl_row_is_present(&problem->slopes, i)) return true;
  return false;
}

static tl_status solve_on_all(tl_context *context, const tl_boot_level *level, const double *values,
                              const double *pull, double *coef, double *gain) {
  tl_problem problem = level->plan->problem;
  problem.pull = tilts(level->plan) ? pull : NULL;
  apply_draw(context, level, values, NULL, &problem);
  const tl_hint hint = {level->coef, level->crossings};
  const tl_status status =
      tl_fit(context, &problem, TL_METHOD_SCREEN, &hint, &(tl_solution){.coef = coef});
  if (status != TL_OK && status != TL_UNBOUNDED) return status;
  if (gain) *gain = status == TL_OK ? gain_of(context, &problem, level->coef, coef) : NAN;
  if (status == TL_UNBOUNDED || changes_meaning(&problem, coef))
    for (int j = 0; j < problem.x.p; j++) coef[j] = NAN;
  return TL_OK;
}

tl_status tl_replicate_solve(tl_context *context, const tl_boot_level *level, const double *values,
                             const double *pull, double *coef, double *gain) {
  const tl_mark mark = tl_mark_now(context);
  const bool solved = level->rows && solve_on_band(context, level, values, pull, coef, gain);
  const tl_status status = solved ? TL_OK : solve_on_all(context, level, values, pull, coef, gain);
  tl_release(context, mark);
  return status;
}
