#include "sample/sample.h"

#include "base/threads.h"
#include "linalg/matrix.h"

#include <math.h>

enum { LEAST_SLICE = 1 << 16, TALLY_BLOCK = 2048 };

int tl_values_per_slice(int n) { return tl_max(LEAST_SLICE, tl_block_count(n, TL_MAX_SLICES)); }

static tl_range slice_of(const tl_values *sample, int index) {
  return tl_block(sample->n, tl_values_per_slice(sample->n), index);
}

static int slice_count(const tl_values *sample) {
  return tl_block_count(sample->n, tl_values_per_slice(sample->n));
}

typedef struct {
  const tl_values *sample;
  tl_census parts[TL_MAX_SLICES];
} census_job;

static tl_status census_slice(tl_context *worker, void *data, int index) {
  census_job *job = data;
  const tl_values slice = tl_values_in(job->sample, slice_of(job->sample, index));
  job->parts[index] = tl_sample(worker)->census(slice.n, slice.x, slice.weight);
  return TL_OK;
}

tl_census tl_take_census(tl_context *context, const tl_values *sample) {
  const int slices = slice_count(sample);
  if (slices <= 1) return tl_sample(context)->census(sample->n, sample->x, sample->weight);
  census_job job = {.sample = sample};
  tl_parallel_for(context, slices, 2.0 * sample->n, census_slice, &job);
  tl_census all = job.parts[0];
  for (const tl_census *part = job.parts + 1; part < job.parts + slices; part++) {
    all.count += part->count;
    all.missing += part->missing;
    all.bad_weights += part->bad_weights;
    all.least = fmin(all.least, part->least);
    all.greatest = fmax(all.greatest, part->greatest);
    all.lightest = fmin(all.lightest, part->lightest);
    all.heaviest = fmax(all.heaviest, part->heaviest);
    tl_sum_merge(&all.mass, part->mass);
  }
  return all;
}

typedef struct {
  const tl_values *sample;
  const tl_matrix *cuts;
  tl_tally *parts; /* one for each column, slice by slice */
} tally_job;

static void add_tally(tl_tally *sum, tl_tally part) {
  sum->excess += part.excess;
  sum->shortfall += part.shortfall;
  sum->above += part.above;
  sum->at += part.at;
  sum->below += part.below;
  sum->missing += part.missing;
}

/* A block stays in the cache while it meets every column. */
static tl_status tally_slice(tl_context *worker, void *data, int index) {
  const tally_job *job = data;
  const tl_matrix *cuts = job->cuts;
  const tl_range slice = slice_of(job->sample, index);
  tl_tally *sums = job->parts + tl_offset(cuts->p, index);
  for (int b = 0; b < tl_block_count(slice.count, TALLY_BLOCK); b++) {
    tl_range rows = tl_block(slice.count, TALLY_BLOCK, b);
    rows.from += slice.from;
    const tl_values block = tl_values_in(job->sample, rows);
    for (int j = 0; j < cuts->p; j++) {
      const double *cut = cuts->column[j], *each = cuts->n > 1 ? cut + rows.from : NULL;
      add_tally(&sums[j], tl_sample(worker)->tally(block.n, block.x, block.weight, each, *cut));
    }
    if (b % 64 == 63) tl_poll(worker);
  }
  return TL_OK;
}

void tl_tally_against(tl_context *context, const tl_values *sample, const tl_matrix *cuts,
                      tl_tally *tallies) {
  const int slices = slice_count(sample), p = cuts->p;
  for (int j = 0; j < p; j++) tallies[j] = (tl_tally){0};
  if (slices == 1) {
    tally_slice(context, &(tally_job){sample, cuts, tallies}, 0);
    return;
  }
  const tl_mark mark = tl_mark_now(context);
  tally_job job = {sample, cuts, TL_ZEROS(context, tl_tally, tl_offset(p, slices))};
  tl_parallel_for(context, slices, 3.0 * sample->n * p, tally_slice, &job);
  for (int k = 0; k < slices; k++)
    for (int j = 0; j < p; j++) add_tally(&tallies[j], job.parts[tl_offset(p, k) + (size_t)j]);
  tl_release(context, mark);
}
