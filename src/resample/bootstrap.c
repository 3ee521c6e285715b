#include "resample/bootstrap.h"
#include "base/random.h"
#include "base/threads.h"
#include "resample/replicate.h"

#include <math.h>

/* PILOT replicates size the bands. A task takes GROUP of them through X together, at up to LEVELS
 * levels. A batch is drawn while the one before is solved, and holds about BATCH_VALUES numbers. */
enum { PILOT = 8, GROUP = 4, LEVELS = 8, BATCH_VALUES = 1 << 18, MAX_BATCH = 256 };

typedef struct {
  const tl_context *context;
  const tl_bootstrap *plan;
  tl_boot_level *levels;
  double *coef, *gain;
  tl_range batch, next; /* of replicates */
  double *draws, *next_draws;
  int *spare;
} bootstrap_run;

static bool draws_in_order(const tl_bootstrap *plan) { return !plan->given && plan->shared.fill; }

static void draw_next_batch(void *data) {
  const bootstrap_run *run = data;
  const tl_bootstrap *plan = run->plan;
  for (int k = 0; draws_in_order(plan) && k < run->next.count; k++)
    tl_scheme_draw(run->context, &plan->scheme, plan->shared, run->spare,
                   run->next_draws + tl_offset(plan->scheme.size, k));
}

static const double *draw_of(tl_context *worker, const bootstrap_run *run, int replicate) {
  const tl_bootstrap *plan = run->plan;
  const tl_scheme *scheme = &plan->scheme;
  if (plan->given) return plan->given + tl_offset(scheme->size, replicate);
  if (plan->shared.fill) return run->draws + tl_offset(scheme->size, replicate - run->batch.from);
  double *draw = TL_NEW(worker, double, scheme->size);
  tl_random random = tl_random_stream(plan->seed, (uint64_t)replicate);
  tl_scheme_draw(worker, scheme, (tl_uniforms){tl_own_uniforms, &random},
                 TL_NEW(worker, int, scheme->units), draw);
  return draw;
}

static double *coef_of(const bootstrap_run *run, int level, int replicate) {
  const size_t slot = tl_offset(run->plan->levels, replicate) + (size_t)level;
  return run->coef + slot * (size_t)run->plan->problem.x.p;
}

static tl_status solve_level(tl_context *worker, const bootstrap_run *run, int index,
                             tl_range group, const double *const *values) {
  const tl_boot_level *level = &run->levels[index];
  const double *pulls = tl_replicate_pulls(worker, level, values, group.count);
  for (int k = 0; k < group.count; k++) {
    const int replicate = group.from + k;
    double *gain = run->gain ? run->gain + tl_offset(run->plan->levels, replicate) + index : NULL;
    const tl_status status =
        tl_replicate_solve(worker, level, values[k], pulls + tl_offset(run->plan->problem.x.p, k),
                           coef_of(run, index, replicate), gain);
    if (status != TL_OK) return status;
  }
  return TL_OK;
}

static tl_status solve_group(tl_context *worker, void *data, int task) {
  const bootstrap_run *run = data;
  const int parts = tl_block_count(run->plan->levels, LEVELS);
  const tl_range levels = tl_block(run->plan->levels, LEVELS, task % parts);
  tl_range group = tl_block(run->batch.count, GROUP, task / parts);
  group.from += run->batch.from;
  const double *values[GROUP];
  for (int k = 0; k < group.count; k++)
    values[k] = tl_replicate_values(worker, run->plan, draw_of(worker, run, group.from + k));
  tl_status status = TL_OK;
  for (int k = 0; k < levels.count && status == TL_OK; k++)
    status = solve_level(worker, run, levels.from + k, group, values);
  return status;
}

static tl_status solve_batch(tl_context *context, bootstrap_run *run) {
  const tl_bootstrap *plan = run->plan;
  const int tasks = tl_block_count(run->batch.count, GROUP) * tl_block_count(plan->levels, LEVELS);
  const double n = plan->problem.x.n, p = plan->problem.x.p;
  const double work = (2e4 + 20 * n * p + 100 * p * p * p) * run->batch.count * plan->levels;
  return tl_parallel_beside(context, tasks, work, solve_group, run,
                            (tl_chore){draw_next_batch, run});
}

/* The root mean square of the distances that the pilot replicates moved, or NaN if none has an
 * estimate. */
static double typical_move(tl_context *context, const bootstrap_run *run, const tl_metric *metric,
                           int level) {
  double norm = 0;
  int count = 0;
  for (int k = 0; k < PILOT; k++) {
    const double move =
        tl_metric_distance(context, metric, run->levels[level].coef, coef_of(run, level, k));
    if (isnan(move)) continue;
    norm = hypot(norm, move);
    count++;
  }
  return count > 0 ? norm / sqrt(count) : NAN;
}

static void narrow_levels(tl_context *context, const bootstrap_run *run, tl_metric *metric) {
  if (!tl_metric_init(context, &run->plan->problem.x, metric)) return;
  for (int k = 0; k < run->plan->levels; k++) {
    const double typical = typical_move(context, run, metric, k);
    if (isfinite(typical)) tl_boot_level_narrow(context, &run->levels[k], metric, typical);
    tl_poll(context);
  }
}

static int batch_size(const tl_context *context, const tl_bootstrap *plan) {
  if (!draws_in_order(plan)) return 8 * GROUP * context->threads;
  const int groups = tl_min(BATCH_VALUES / plan->scheme.size, MAX_BATCH) / GROUP;
  return GROUP * tl_max(groups, PILOT / GROUP);
}

tl_status tl_bootstrap_run(tl_context *context, const tl_bootstrap *plan, double *coef,
                           double *gain) {
  const int size = batch_size(context, plan);
  const size_t held = draws_in_order(plan) ? tl_offset(plan->scheme.size, size) : 0;
  bootstrap_run run = {.context = context,
                       .plan = plan,
                       .levels = TL_NEW(context, tl_boot_level, plan->levels),
                       .coef = coef,
                       .gain = gain,
                       .next = {0, tl_min(PILOT, plan->replicates)},
                       .draws = TL_NEW(context, double, held),
                       .next_draws = TL_NEW(context, double, held),
                       .spare = TL_NEW(context, int, plan->scheme.units)};
  for (int k = 0; k < plan->levels; k++) run.levels[k] = tl_boot_level_new(plan, k);
  tl_metric metric;
  draw_next_batch(&run);
  while (run.next.count > 0) {
    double *spent = run.draws;
    run.draws = run.next_draws;
    run.next_draws = spent;
    run.batch = run.next;
    const int done = run.batch.from + run.batch.count;
    run.next = (tl_range){done, tl_min(size, plan->replicates - done)};
    const tl_status status = solve_batch(context, &run);
    if (status != TL_OK) return status;
    if (run.batch.from == 0 && run.next.count > 0) narrow_levels(context, &run, &metric);
    tl_progress(context, (double)done / plan->replicates);
  }
  return TL_OK;
}
