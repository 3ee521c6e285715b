#include "driver/mcmb.h"
#include "base/random.h"
#include "base/threads.h"
#include "driver/fit.h"
#include "kernel/dense.h"

#include <math.h>
#include <string.h>

/* Short chains run side by side. Orthonormal columns make a chain forget its start quickly. */
enum { CHAIN_LENGTH = 50, BURN_IN = 3 };

typedef struct {
  const tl_mcmb *plan;
  double *moves;
} mcmb_run;

typedef struct {
  const tl_matrix *x;
  double tau;
  const double *dual;
  double *residuals, *move, *scores;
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

static tl_status step(tl_context *context, chain *state, int j) {
  const int n = state->x->n;
  const double pull = resampled_score(context, state, j), start = 0;
  const tl_problem problem = {.x = {n, 1, state->x->column + j},
                              .y = state->residuals,
                              .slopes = tl_quantile_slopes(state->tau, NULL),
                              .pull = &pull};
  double change;
  const tl_mark mark = tl_mark_now(context);
  const tl_status status = tl_fit(context, &problem, TL_METHOD_SCREEN, &(tl_hint){&start, sqrt(n)},
                                  &(tl_solution){.coef = &change});
  tl_release(context, mark);
  if (status == TL_UNBOUNDED) return TL_OK; /* no value balances this sum, so the chain stays */
  if (status != TL_OK) return status;
  state->move[j] += change;
  tl_dense(context)->add_scaled(n, -change, state->x->column[j], state->residuals);
  return TL_OK;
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
                 .random = tl_random_stream(plan->seed, (uint64_t)index)};
  for (int k = -BURN_IN; k < replicates.count; k++) {
    for (int j = 0; j < p; j++) {
      const tl_status status = step(worker, &state, j);
      if (status != TL_OK) return status;
    }
    tl_poll(worker);
    if (k < 0) continue;
    const size_t slot = tl_offset(plan->levels, replicates.from + k) + (size_t)level;
    memcpy(run->moves + slot * (size_t)p, state.move, (size_t)p * sizeof *state.move);
  }
  return TL_OK;
}

tl_status tl_mcmb_run(tl_context *context, const tl_mcmb *plan, double *moves) {
  const int tasks = tl_block_count(plan->replicates, CHAIN_LENGTH) * plan->levels;
  const double work = 100.0 * plan->x.n * plan->x.p * plan->replicates * plan->levels;
  return tl_parallel_steps(context, tasks, work, run_chain, &(mcmb_run){plan, moves});
}
