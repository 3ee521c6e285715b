#include "resample/mcmb.h"
#include "base/random.h"
#include "base/threads.h"
#include "kernel/dense.h"
#include "solver/breakpoints.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Short chains run side by side. Orthonormal columns make a chain forget its start quickly. */
enum { CHAIN_LENGTH = 50, BURN_IN = 3 };
/* A step first looks this many times as far as the last few went. */
enum { USUAL_REACH = 4, RECENT_STEPS = 8 };

typedef struct {
  const tl_mcmb *plan;
  double *moves;
} mcmb_run;

typedef struct {
  const tl_matrix *x;
  double tau;
  const double *dual;
  double *residuals, *move, *scores;
  tl_breakpoint *points;
  double typical_step;
  tl_random random;
} chain;

static double resampled_score(const tl_context *context, chain *state, int j) {
  const int n = state->x->n;
  tl_dense(context)->multiply_each(n, state->x->column[j], state->dual, state->scores);
  tl_random random = state->random;
  double sum = 0;
  for (int i = 0; i < n; i++) sum += state->scores[tl_random_below(&random, n)];
  state->random = random;
  return sum * sqrt((double)n / tl_max(1, n - state->x->p));
}

/* How fast the objective falls as coefficient j rises. Rows on the plane count as above it. */
static double descent_rate(const tl_context *context, chain *state, int j) {
  const double pull = resampled_score(context, state, j);
  const double slopes[] = {state->tau, state->tau - 1};
  for (int i = 0; i < state->x->n; i++) state->scores[i] = slopes[state->residuals[i] < 0];
  return pull + tl_dense(context)->dot(state->x->n, state->x->column[j], state->scores);
}

/* The row at which a step that starts at `rate` stops, or -1 if none does within `reach`. */
static int stopping_row(chain *state, const double *x, double rate, double reach) {
  const double *r = state->residuals;
  tl_breakpoint *points = state->points;
  int near = 0, count = 0;
  for (int i = 0; i < state->x->n; i++) {
    points[near].at = i;
    near += fabs(r[i]) < reach * fabs(x[i]);
  }
  for (int k = 0; k < near; k++) {
    /* Only the order matters. The row's number parts equal rows, which would slow the selection. */
    const int i = points[k].at;
    const double distance = (fabs(r[i] / x[i]) + sqrt(DBL_MIN)) * (1 + i * DBL_EPSILON);
    points[count] = (tl_breakpoint){-distance, fabs(x[i]), i};
    count += ((x[i] > 0) == (rate > 0)) == (r[i] >= 0);
  }
  double gain = fabs(rate);
  const int stop = tl_exhaust_gain(points, count, &gain);
  return stop < 0 ? -1 : points[stop].at;
}

static void step(const tl_context *context, chain *state, int j) {
  const double *x = state->x->column[j], rate = descent_rate(context, state, j);
  int row = stopping_row(state, x, rate, USUAL_REACH * state->typical_step);
  if (row < 0) row = stopping_row(state, x, rate, INFINITY);
  if (row < 0) return; /* no value balances this sum, so the chain stays */
  const double change = state->residuals[row] / x[row];
  state->move[j] += change;
  state->typical_step += (fabs(change) - state->typical_step) / RECENT_STEPS;
  tl_dense(context)->add_scaled(state->x->n, -change, x, state->residuals);
}

static tl_status run_chain(tl_context *worker, void *data, int task) {
  const mcmb_run *run = data;
  const tl_mcmb *plan = run->plan;
  const int n = plan->x.n, p = plan->x.p, level = task % plan->levels, index = task / plan->levels;
  const tl_range replicates = tl_block(plan->replicates, CHAIN_LENGTH, index);
  chain state = {.x = &plan->x,
                 .tau = plan->tau[level],
                 .dual = plan->duals + tl_offset(n, level),
                 .residuals = TL_CLONE(worker, double, plan->residuals + tl_offset(n, level), n),
                 .move = TL_ZEROS(worker, double, p),
                 .scores = TL_NEW(worker, double, n),
                 .points = TL_NEW(worker, tl_breakpoint, n),
                 .random = tl_random_stream(plan->seed, (uint64_t)index)};
  for (int k = -BURN_IN; k < replicates.count; k++) {
    for (int j = 0; j < p; j++) step(worker, &state, j);
    tl_poll(worker);
    if (k < 0) continue;
    const size_t slot = tl_offset(plan->levels, replicates.from + k) + (size_t)level;
    memcpy(run->moves + slot * (size_t)p, state.move, (size_t)p * sizeof *state.move);
  }
  return TL_OK;
}

tl_status tl_mcmb_run(tl_context *context, const tl_mcmb *plan, double *moves) {
  const int tasks = tl_block_count(plan->replicates, CHAIN_LENGTH) * plan->levels;
  const double work = 20.0 * plan->x.n * plan->x.p * plan->replicates * plan->levels;
  return tl_parallel_steps(context, tasks, work, run_chain, &(mcmb_run){plan, moves});
}
