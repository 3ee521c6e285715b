#include "driver/fit.h"

#include "base/threads.h"
#include "driver/direct.h"
#include "driver/leverage.h"
#include "driver/screen.h"
#include "driver/start.h"
#include "linalg/matrix.h"
#include "solver/interior.h"

#include <math.h>
#include <string.h>

/* Levels solved one after another, each from the last two. Fixed, so that threads change nothing.
 */
enum { CHAIN = 13 };
/* The interior point stops here; the crossover does the rest. */
static const double CROSSOVER_GAP = 1e-6;

/* What all the levels of one call share. */
typedef struct {
  tl_method method;
  bool screened;
  tl_columns_used used;
  tl_outline outline;
  const double *spread;
} plan;

static bool has_constraints(const tl_problem *problem) {
  const tl_slopes *slopes = &problem->slopes;
  if (!slopes->row_lo) return isinf(slopes->hi - slopes->lo);
  return !tl_vector_is_finite(slopes->row_lo, problem->x.n) ||
         !tl_vector_is_finite(slopes->row_hi, problem->x.n);
}

static tl_status make_plan(tl_context *context, const tl_problem *problem, tl_method method,
                           plan *out) {
  *out = (plan){.method = method};
  const tl_status status = tl_find_columns(context, problem, &out->used);
  out->screened = status == TL_OK && method != TL_METHOD_SIMPLEX &&
                  tl_worth_screening(&out->used.problem.x) && !has_constraints(problem);
  if (!out->screened) return status;
  out->outline = tl_outline_head(context, &out->used);
  if (tl_leverage_varies(context, &out->used))
    out->spread = tl_row_spread(context, &out->used.problem.x, &out->used.whitening);
  return TL_OK;
}

/* Near the centre of the optimal set. Normal equations need columns that are not nearly collinear.
 */
static const double *interior_point(tl_context *context, const plan *shared,
                                    const tl_problem *problem, int *iterations) {
  const tl_whitening *whitening = &shared->used.whitening;
  const int n = problem->x.n, p = problem->x.p;
  double *coef = TL_NEW(context, double, p), cancellation = 0;
  const tl_mark mark = tl_mark_now(context);
  for (int j = 0; j < p; j++) cancellation = fmax(cancellation, whitening->magnitude[j]);
  const bool whitened = cancellation > 1e3;
  tl_problem white = *problem;
  if (whitened) {
    double **columns = tl_columns_new(context, n, p), *pull = TL_ZEROS(context, double, p);
    tl_matrix_product(context, &problem->x, &whitening->transform, columns);
    if (problem->pull) tl_whiten_gradient(context, whitening, problem->pull, pull);
    white.x = tl_matrix_of(columns, n, p);
    white.pull = pull;
  }
  tl_solution centre = {.coef = TL_NEW(context, double, p)};
  tl_interior_solve(context, &white, &(tl_interior_settings){.gap = CROSSOVER_GAP}, &centre);
  memcpy(coef, centre.coef, (size_t)p * sizeof *coef);
  if (whitened) tl_unwhiten_step(context, whitening, centre.coef, NULL, coef);
  *iterations = centre.iterations;
  tl_release(context, mark);
  return coef;
}

static tl_status screen(tl_context *context, const plan *shared, const tl_problem *problem,
                        const tl_hint *hint, tl_solution *out) {
  const int n = problem->x.n, p = problem->x.p;
  const double level = tl_implied_level(&shared->used, &problem->slopes),
               tail = fmin(level, 1 - level);
  tl_scene scene = {.problem = *problem, .spread = shared->spread};
  if (hint->coef)
    memcpy(out->coef, hint->coef, (size_t)p * sizeof *out->coef);
  else
    tl_rough_plane(context, &shared->used, &shared->outline, level, out->coef);
  if (shared->outline.repeats) {
    double *exact = TL_CLONE(context, double, out->coef, p);
    if (tl_plane_is_crowded(context, &shared->used, &shared->outline, &problem->slopes, exact))
      scene.guide = tl_break_ties(context, problem->y, n);
    if (!hint->coef) memcpy(out->coef, exact, (size_t)p * sizeof *exact);
  }
  /* A row can be in doubt on either side, and more are near the plane than cross it. */
  const double doubt = 8 * hint->doubt;
  if (hint->coef && !scene.guide && doubt < tl_doubt_after_pilot(&problem->x, tail))
    return tl_screen_from_near(context, &scene, doubt, out);
  return tl_screen_from_afar(context, &scene, tail, out);
}

/* Solves on the columns used. The hint and the answer have only those. */
static tl_status solve(tl_context *context, const plan *shared, tl_slopes slopes, tl_hint hint,
                       tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_problem problem = shared->used.problem;
  problem.slopes = slopes;
  int interior_steps = 0;
  if (shared->method == TL_METHOD_INTERIOR && problem.x.p > 0)
    hint = (tl_hint){interior_point(context, shared, &problem, &interior_steps), 0};
  out->iterations = 0;
  const tl_status status = shared->screened ? screen(context, shared, &problem, &hint, out)
                           : shared->method == TL_METHOD_SCREEN && !hint.coef
                               ? tl_solve_directly(context, &problem, NULL, out)
                               : tl_solve_by_simplex(context, &problem, hint.coef, NULL, out);
  if (shared->method == TL_METHOD_INTERIOR) out->iterations = interior_steps;
  tl_release(context, mark);
  return status;
}

static void restore_aliased(const tl_columns_used *used, tl_solution *out) {
  tl_spread_coef(used, out->coef, out->coef);
  for (int j = used->problem.x.p; out->basis && j < used->offered; j++) out->basis[j] = -1;
}

tl_status tl_fit(tl_context *context, const tl_problem *problem, tl_method method,
                 const tl_hint *hint, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  plan shared;
  tl_status status = make_plan(context, problem, method, &shared);
  if (status == TL_OK) {
    const int p = shared.used.problem.x.p;
    double *start = hint ? tl_vector_rows(context, hint->coef, shared.used.which, p) : NULL;
    for (int j = 0; start && j < p; j++) start[j] = isfinite(start[j]) ? start[j] : 0;
    status =
        solve(context, &shared, problem->slopes, (tl_hint){start, hint ? hint->doubt : 0}, out);
  }
  if (status == TL_OK) restore_aliased(&shared.used, out);
  tl_release(context, mark);
  return status;
}

typedef struct {
  plan shared;
  const double *tau;
  int count, chain;
  tl_solution *out;
} level_job;

/* Extends the line through the last two answers. The process wanders from it like a Brownian
 * motion, and curves away from it in the tails. */
static tl_hint extrapolate(tl_context *context, const level_job *job, int k) {
  const tl_matrix *x = &job->shared.used.problem.x;
  const double *tau = job->tau, *last = job->out[k - 1].coef, *before = job->out[k - 2].coef;
  const double gap = tau[k] - tau[k - 1], ratio = gap / (tau[k - 1] - tau[k - 2]);
  if (!(ratio < 10)) return (tl_hint){NULL, 0};
  double *coef = TL_NEW(context, double, x->p);
  for (int j = 0; j < x->p; j++) coef[j] = last[j] + ratio * (last[j] - before[j]);
  const double wander = sqrt(x->p * gap * x->n * (1 + ratio));
  const double curve = x->n * gap * (tau[k] - tau[k - 2]) / fmin(tau[k - 2], 1 - tau[k]);
  return (tl_hint){coef, 0.9 * wander + curve / 3};
}

static tl_status solve_chain(tl_context *worker, void *data, int index) {
  const level_job *job = data;
  const tl_range levels = tl_block(job->count, job->chain, index);
  const double *weight = job->shared.used.problem.slopes.weight;
  tl_status status = TL_OK;
  for (int k = levels.from; k < levels.from + levels.count && status == TL_OK; k++) {
    const tl_hint hint = k - levels.from >= 2 ? extrapolate(worker, job, k) : (tl_hint){NULL, 0};
    status =
        solve(worker, &job->shared, tl_quantile_slopes(job->tau[k], weight), hint, job->out + k);
    tl_poll(worker);
  }
  return status;
}

tl_status tl_fit_levels(tl_context *context, const tl_problem *problem, tl_method method,
                        const double *tau, int count, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  level_job job = {.tau = tau, .count = count, .chain = count < 2 * CHAIN ? 1 : CHAIN, .out = out};
  tl_problem middle = *problem;
  middle.slopes = tl_quantile_slopes(0.5, problem->slopes.weight);
  tl_status status = make_plan(context, &middle, method, &job.shared);
  const double work = (20.0 * problem->x.n + 5e3) * problem->x.p * count;
  if (status == TL_OK)
    status = tl_parallel_steps(context, tl_block_count(count, job.chain), work, solve_chain, &job);
  for (int k = 0; status == TL_OK && k < count; k++) restore_aliased(&job.shared.used, out + k);
  tl_release(context, mark);
  return status;
}
