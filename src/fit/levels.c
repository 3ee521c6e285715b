/* Many quantile levels. Neighbours form a chain: they share one band, which spares each a pass
 * over X, and each starts from the two before it. Chains run in parallel. */
#include "base/threads.h"
#include "fit/approach.h"
#include "fit/plan.h"
#include "fit/screen.h"
#include "fit/sizes.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

/* Limits on a chain. They are fixed, so that the thread count changes nothing. */
enum { LONGEST_CHAIN = 13, FEWEST_SHARING = 4, ROWS_PER_COLUMN_TO_SHARE = 1000 };
static const double WIDEST_CHAIN = 0.13, WIDEST_SHARED_BAND = 0.45;

typedef struct {
  tl_plan plan;
  const double *tau;
  const tl_range *chains;
  const double *column_totals; /* X'w, if chains share bands */
  tl_solution *out;
} level_job;

/* Extends the line through the last two answers. The process wanders from it like a Brownian
 * motion, and curves away from it in the tails. */
static tl_hint extrapolate(tl_context *context, const level_job *job, tl_range chain, int k) {
  const tl_hint none = {NULL, 0};
  if (k < chain.from + 2) return none;
  const tl_matrix *x = &job->plan.used.problem.x;
  const double *tau = job->tau, *last = job->out[k - 1].coef, *before = job->out[k - 2].coef;
  const double gap = tau[k] - tau[k - 1], ratio = gap / (tau[k - 1] - tau[k - 2]);
  if (!(ratio < 10)) return none;
  double *coef = TL_NEW(context, double, x->p);
  for (int j = 0; j < x->p; j++) coef[j] = last[j] + ratio * (last[j] - before[j]);
  const double wander = sqrt(x->p * gap * x->n * (1 + ratio));
  const double curve = x->n * gap * (tau[k] - tau[k - 2]) / fmin(tau[k - 2], 1 - tau[k]);
  return (tl_hint){coef, 0.9 * wander + curve / 3};
}

/* One split for all the levels of a chain. */
typedef struct {
  tl_screening whole;
  tl_split split;
  double *aside_totals; /* X'w over the rows set aside: how their pull grows with the level */
  double tau;           /* the level that the split stands at */
  double *centre;       /* the plane that it was made round */
} shared_band;

static double *column_totals(tl_context *context, const tl_problem *problem) {
  double *totals = TL_ZEROS(context, double, problem->x.p);
  const tl_mark mark = tl_mark_now(context);
  double *negated = TL_NEW(context, double, problem->x.n),
         *weight = TL_NEW(context, double, problem->x.n);
  const tl_slopes unit = {.lo = -1, .hi = 1, .weight = problem->slopes.weight};
  tl_screen(context)->fill_slopes(&unit, (tl_range){0, problem->x.n}, negated, weight);
  tl_matrix_accumulate(context, &problem->x, weight, totals);
  tl_release(context, mark);
  return totals;
}

static bool split_for_span(tl_context *context, double span, shared_band *band) {
  const int n = band->whole.problem.x.n, p = band->whole.problem.x.p, size = tl_pilot_size(n, p);
  const double tail = fmin(band->tau, 1 - band->tau);
  /* Planes of different levels are not parallel, so the band is wider than their share of rows. */
  const tl_pilot pilot = {
      size, tail, 1.3 * span * n + tl_band_rows_after_pilot(n, p, tail + span / 2, size), NULL};
  tl_candidates candidates;
  return pilot.rows_kept < WIDEST_SHARED_BAND * n &&
         tl_approach_by_pilot(context, &band->whole, &pilot, band->centre, &candidates) &&
         tl_split_rows(context, &band->whole, band->centre, &candidates, &band->split);
}

static bool open_band(tl_context *context, const level_job *job, tl_range chain,
                      shared_band *band) {
  const tl_plan *plan = &job->plan;
  const int p = plan->used.problem.x.p;
  const double first = job->tau[chain.from], last = job->tau[chain.from + chain.count - 1];
  const double middle = (first + last) / 2;
  *band = (shared_band){.whole = tl_plan_screening(
                            plan, tl_quantile_slopes(middle, plan->used.problem.slopes.weight)),
                        .tau = middle,
                        .centre = TL_NEW(context, double, p)};

  tl_rough_plane(context, &plan->used, &plan->initial, band->tau, band->centre);
  if (!split_for_span(context, last - first, band)) return false;
  band->aside_totals = TL_CLONE(context, double, job->column_totals, p);
  tl_dense(context)->add_scaled(p, -1, column_totals(context, &band->split.kept.problem),
                                band->aside_totals);
  return true;
}

static void move_band(const tl_context *context, shared_band *band, double tau) {
  tl_slopes *whole = &band->whole.problem.slopes, *kept = &band->split.kept.problem.slopes;
  *whole = tl_quantile_slopes(tau, whole->weight);
  *kept = tl_quantile_slopes(tau, kept->weight);
  tl_dense(context)->add_scaled(band->whole.problem.x.p, tau - band->tau, band->aside_totals,
                                band->split.pull);
  band->tau = tau;
}

/* False if the answer leaves the band. */
static bool solve_in_shared_band(tl_context *context, const shared_band *band, const tl_hint *hint,
                                 const double *start, tl_solution *out) {
  const tl_screening *kept = &band->split.kept;
  const int p = kept->problem.x.p;
  const tl_mark mark = tl_mark_now(context);
  tl_solution inner = {.coef = out->coef,
                       .basis = TL_NEW(context, int, p),
                       .decide_unique = out->decide_unique,
                       .dual = out->dual ? TL_NEW(context, double, kept->problem.x.n) : NULL};
  memcpy(out->coef, hint->coef ? hint->coef : start, (size_t)p * sizeof *start);
  bool solved = tl_screen_from_near(context, kept, hint->coef ? tl_hint_rows(hint) : INFINITY,
                                    &inner) == TL_OK;
  if (solved) {
    const tl_misplaced misplaced = tl_split_check(context, &band->split, out);
    solved = misplaced.count == 0;
    if (solved) tl_split_finish(&band->split, &inner, misplaced.ties, out);
  }
  out->iterations = inner.iterations;
  tl_release(context, mark);
  return solved;
}

static tl_status solve_chain(tl_context *worker, void *data, int index) {
  const level_job *job = data;
  const tl_range chain = job->chains[index];
  shared_band band;
  const bool shares =
      job->column_totals && chain.count >= FEWEST_SHARING && open_band(worker, job, chain, &band);
  tl_status status = TL_OK;
  for (int k = chain.from; k < chain.from + chain.count && status == TL_OK; k++) {
    const tl_hint hint = extrapolate(worker, job, chain, k);
    const tl_slopes slopes = tl_quantile_slopes(job->tau[k], job->plan.used.problem.slopes.weight);
    if (shares) move_band(worker, &band, job->tau[k]);
    if (!shares ||
        !solve_in_shared_band(worker, &band, &hint,
                              k > chain.from ? job->out[k - 1].coef : band.centre, job->out + k))
      status = tl_plan_solve(worker, &job->plan, slopes, hint, job->out + k);
    tl_poll(worker);
  }
  return status;
}

/* Levels too far apart to help each other stand alone, so that more can run in parallel. */
static int form_chains(const double *tau, int count, tl_range *chains) {
  int formed = 0;
  for (int from = 0; from < count; from += chains[formed++].count) {
    int length = 1;
    while (from + length < count && length < LONGEST_CHAIN &&
           tau[from + length] - tau[from] < WIDEST_CHAIN)
      length++;
    chains[formed] = (tl_range){from, length < 3 ? 1 : length};
  }
  return formed;
}

tl_status tl_fit_levels(tl_context *context, const tl_problem *problem, tl_method method,
                        const double *tau, int count, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_range *chains = TL_NEW(context, tl_range, count);
  const int chain_count = form_chains(tau, count, chains);
  level_job job = {.tau = tau, .chains = chains, .out = out};
  tl_problem middle = *problem;
  middle.slopes = tl_quantile_slopes(0.5, problem->slopes.weight);
  tl_status status = tl_plan_make(context, &middle, method, &job.plan);
  if (status == TL_OK) {
    const tl_matrix *x = &job.plan.used.problem.x;
    if (method == TL_METHOD_SCREEN && job.plan.screened && !job.plan.traits.repeats &&
        chain_count < count && x->n / ROWS_PER_COLUMN_TO_SHARE >= x->p)
      job.column_totals = column_totals(context, &job.plan.used.problem);
    status = tl_parallel_steps(context, chain_count, (20.0 * x->n + 2e4) * x->p * count,
                               solve_chain, &job);
  }
  for (int k = 0; status == TL_OK && k < count; k++) tl_plan_restore_aliased(&job.plan, out + k);
  tl_release(context, mark);
  return status;
}
