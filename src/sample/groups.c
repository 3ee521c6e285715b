#include "sample/groups.h"

#include "base/threads.h"
#include "sample/expectile.h"

#include <math.h>

/* Small groups go to the threads in batches of about this many values. */
enum { BATCH_VALUES = 1 << 15 };
/* Weights beyond 2 to this power, either way, are rescaled before anything is summed. */
enum { SAFE_EXPONENT = 100 };

/* Rows in order of group: group g has the places from start[g] up to start[g + 1]. */
typedef struct {
  const tl_samples *samples;
  const int *start;
  const double *weight;
  int batch; /* groups in a task */
  double *out;
} layout;

typedef struct {
  const layout *plan;
  const double *x;
  int column;
} column_job;

static tl_status describe_sample(tl_context *context, const tl_samples *samples, tl_values sample,
                                 double *out) {
  tl_census census = tl_take_census(context, &sample);
  if (census.bad_weights > 0 || (census.missing > 0 && !samples->skip_missing))
    return TL_NOT_FINITE;
  if (census.count == 0) {
    for (int k = 0; k < tl_results_per_sample(samples); k++) out[k] = samples->empty;
    return TL_OK;
  }
  const int exponent = ilogb(census.heaviest);
  if (sample.weight && (exponent > SAFE_EXPONENT || exponent < -SAFE_EXPONENT)) {
    double *scaled = TL_NEW(context, double, sample.n);
    for (int i = 0; i < sample.n; i++)
      scaled[i] = isnan(sample.x[i]) ? 0 : ldexp(sample.weight[i], -exponent);
    sample.weight = scaled;
    census = tl_take_census(context, &sample);
  }
  const tl_quantile_query *query = &samples->query;
  if (samples->expectiles)
    return tl_sample_expectiles(context, &sample, &census, query->levels, query->count, out);
  tl_sample_quantiles(context, &sample, &census, query, out);
  return TL_OK;
}

static tl_status describe_batch(tl_context *worker, void *data, int index) {
  const column_job *job = data;
  const layout *plan = job->plan;
  const tl_samples *samples = plan->samples;
  const tl_values all = {samples->x.n, job->x, plan->weight};
  const tl_range groups = tl_block(samples->groups, plan->batch, index);
  tl_status status = TL_OK;
  for (int g = groups.from; g < groups.from + groups.count && status == TL_OK; g++) {
    const tl_range rows = {plan->start[g], plan->start[g + 1] - plan->start[g]};
    const size_t sample = tl_offset(samples->x.p, g) + (size_t)job->column;
    double *out = plan->out + sample * (size_t)tl_results_per_sample(samples);
    status = describe_sample(worker, samples, tl_values_in(&all, rows), out);
  }
  return status;
}

static bool in_a_group(const tl_samples *samples, int i) {
  return samples->group[i] >= 1 && samples->group[i] <= samples->groups;
}

static const int *group_starts(tl_context *context, const tl_samples *samples) {
  int *start = TL_ZEROS(context, int, (size_t)samples->groups + 1);
  if (!samples->group) {
    start[1] = samples->x.n;
    return start;
  }
  for (int i = 0; i < samples->x.n; i++)
    if (in_a_group(samples, i)) start[samples->group[i]]++;
  for (int g = 0; g < samples->groups; g++) start[g + 1] += start[g];
  return start;
}

static const double *by_group(tl_context *context, const layout *plan, const double *values) {
  const tl_samples *samples = plan->samples;
  if (!samples->group || !values) return values;
  int *next = TL_CLONE(context, int, plan->start, samples->groups);
  double *ordered = TL_NEW(context, double, samples->x.n);
  for (int i = 0; i < samples->x.n; i++)
    if (in_a_group(samples, i)) ordered[next[samples->group[i] - 1]++] = values[i];
  return ordered;
}

static double work_per_column(const tl_samples *samples) {
  return 20.0 * samples->x.n + 100.0 * samples->groups * samples->query.count;
}

static tl_status describe_column(tl_context *worker, void *data, int column) {
  const layout *plan = data;
  const tl_samples *samples = plan->samples;
  column_job job = {plan, by_group(worker, plan, samples->x.column[column]), column};
  const int batches = tl_block_count(samples->groups, plan->batch);
  if (batches == 1) return describe_batch(worker, &job, 0);
  return tl_parallel_for(worker, batches, work_per_column(samples), describe_batch, &job);
}

tl_status tl_describe_samples(tl_context *context, const tl_samples *samples, double *out) {
  if (samples->groups == 0 || samples->query.count == 0) return TL_OK;
  layout plan = {.samples = samples, .start = group_starts(context, samples), .out = out};
  plan.weight = by_group(context, &plan, samples->weight);
  plan.batch = 1 + BATCH_VALUES / tl_max(1, samples->x.n / samples->groups);
  const int p = samples->x.p;
  return tl_parallel_steps(context, p, p * work_per_column(samples), describe_column, &plan);
}
