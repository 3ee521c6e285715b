#include "sample/locate.h"

#include "base/random.h"
#include "base/threads.h"
#include "linalg/matrix.h"
#include "sample/select.h"

#include <float.h>
#include <math.h>

enum { FEW_VALUES = 300, VALUES_PER_BUCKET = 8, MOST_BUCKETS = 4096, PILOT = 256 };

/* A run of neighbouring values, all present, that we may rearrange, and the targets among them. */
typedef struct {
  int n;
  double *x, *weight;
  tl_sum before; /* the weight of all smaller values */
  tl_target *targets;
  int count;
} stretch;

static void settle(const stretch *run, double value, tl_sum weight) {
  tl_sum_merge(&weight, run->before);
  for (int k = 0; k < run->count; k++) {
    run->targets[k].value = value;
    run->targets[k].through = tl_sum_value(weight);
  }
}

/* Takes the first n values, of the given weight, off `run`, with the targets that they reach. */
static stretch take_front(stretch *run, int n, tl_sum weight) {
  stretch front = {n, run->x, run->weight, run->before, run->targets, 0};
  tl_sum_merge(&run->before, weight);
  const double reach = n == run->n ? INFINITY : tl_sum_value(run->before);
  while (front.count < run->count && run->targets[front.count].mass <= reach) front.count++;
  run->n -= n;
  run->targets += front.count;
  run->count -= front.count;
  if (run->x) run->x += n;
  if (run->weight) run->weight += n;
  return front;
}

/* By partitioning ------------------------------------------------------------------------------ */

/* Moves the values below `bound`, with their weights, to the front without branching on them. */
static int move_below(const stretch *run, double bound) {
  int front = 0;
  for (int i = 0; i < run->n; i++) {
    const double value = run->x[i], weight = run->weight[i];
    run->x[i] = run->x[front];
    run->weight[i] = run->weight[front];
    run->x[front] = value;
    run->weight[front] = weight;
    front += value < bound;
  }
  return front;
}

static tl_sum front_weight(const stretch *run, int n) {
  tl_sum sum = {0, 0};
  for (int i = 0; i < n; i++) tl_sum_add(&sum, run->weight[i]);
  return sum;
}

static void partition_weighted(tl_context *context, stretch run, tl_random *random) {
  while (run.count > 0) {
    if (run.n > 1 << 20) tl_poll(context);
    const double pivot = run.x[tl_random_below(random, run.n)];
    int n = move_below(&run, pivot);
    const bool ties = n == 0; /* the pivot is the least value */
    if (ties) n = pivot < INFINITY ? move_below(&run, nextafter(pivot, INFINITY)) : run.n;
    const tl_sum weight = front_weight(&run, n);
    const stretch front = take_front(&run, n, weight);
    if (ties)
      settle(&front, pivot, weight);
    else
      partition_weighted(context, front, random);
  }
}

/* Selects the middle target's rank, which divides the values and the other targets. */
static void partition_ranks(tl_context *context, stretch run) {
  while (run.count > 0) {
    if (run.n > 1 << 20) tl_poll(context);
    const int k = (int)(run.targets[run.count / 2].mass - run.before.rounded) - 1;
    const double value = tl_select(run.x, run.n, k);
    if (k > 0) partition_ranks(context, take_front(&run, k, (tl_sum){k, 0}));
    const stretch found = take_front(&run, 1, (tl_sum){1, 0});
    settle(&found, value, (tl_sum){1, 0});
  }
}

static void by_partitioning(tl_context *context, stretch run) {
  if (run.weight)
    partition_weighted(context, run, &(tl_random){0});
  else
    partition_ranks(context, run);
}

/* By buckets ----------------------------------------------------------------------------------- */

typedef struct {
  const tl_values *sample;
  tl_buckets buckets;
  int slices, width;     /* `width` counts the buckets, and one more for absent values */
  int *sizes;            /* width x slices; for a wanted bucket, later its next free place */
  tl_sum *masses;        /* width x slices, with weights */
  unsigned char *wanted; /* width */
  double *x, *weight;    /* the wanted buckets' values, bucket by bucket */
  stretch *runs;         /* one for each wanted bucket */
} histogram;

static bool is_present(const tl_values *sample, int i) {
  return !isnan(sample->x[i]) && (!sample->weight || sample->weight[i] > 0);
}

/* Even buckets across the bulk of a pilot sample; the tails fall in the first and the last. */
static tl_buckets choose_buckets(const tl_values *sample) {
  const int last = tl_min(sample->n / VALUES_PER_BUCKET, MOST_BUCKETS) - 1;
  double pilot[PILOT] = {0}, ends[2];
  tl_random random = {(uint64_t)sample->n};
  int size = 0;
  for (int draw = 0; draw < tl_min(last, PILOT); draw++) {
    const int i = tl_random_below(&random, sample->n);
    if (is_present(sample, i)) pilot[size++] = sample->x[i];
  }
  size = tl_max(size, 1);
  for (int side = 0; side < 2; side++) {
    const double end = tl_select(pilot, size, side ? size - 1 - size / 128 : size / 128);
    ends[side] = fmin(fmax(end, -DBL_MAX / 4), DBL_MAX / 4);
  }
  return (tl_buckets){ends[0], fmin((last - 2) / fabs(ends[1] - ends[0]), DBL_MAX), last};
}

typedef void (*block_action)(const histogram *table, const tl_values *block, const int *bucket,
                             size_t column);

static tl_status each_block(tl_context *worker, const histogram *table, int index,
                            block_action act) {
  const int n = table->sample->n;
  const tl_values slice = tl_values_in(table->sample, tl_block(n, tl_values_per_slice(n), index));
  int bucket[TL_BLOCK_ROWS];
  for (int b = 0; b < tl_block_count(slice.n, TL_BLOCK_ROWS); b++) {
    const tl_values block = tl_values_in(&slice, tl_block(slice.n, TL_BLOCK_ROWS, b));
    tl_sample(worker)->classify(block.n, block.x, block.weight, table->buckets, bucket);
    act(table, &block, bucket, tl_offset(table->width, index));
  }
  return TL_OK;
}

static void count_block(const histogram *table, const tl_values *block, const int *bucket,
                        size_t column) {
  const int n = block->n;
  int *sizes = table->sizes + column;
  for (int i = 0; i < n; i++) sizes[bucket[i]]++;
  if (!block->weight) return;
  tl_sum *masses = table->masses + column;
  for (int i = 0; i < n; i++) tl_sum_add(&masses[bucket[i]], block->weight[i]);
}

static void gather_block(const histogram *table, const tl_values *block, const int *bucket,
                         size_t column) {
  const int n = block->n;
  const unsigned char *wanted = table->wanted;
  int *next = table->sizes + column, chosen[TL_BLOCK_ROWS], count = 0;
  for (int i = 0; i < n; i++) {
    chosen[count] = i;
    count += wanted[bucket[i]];
  }
  for (int k = 0; k < count; k++) {
    const int i = chosen[k], place = next[bucket[i]]++;
    table->x[place] = block->x[i];
    if (block->weight) table->weight[place] = block->weight[i];
  }
}

static tl_status count_slice(tl_context *worker, void *data, int index) {
  return each_block(worker, data, index, count_block);
}

static tl_status gather_slice(tl_context *worker, void *data, int index) {
  return each_block(worker, data, index, gather_block);
}

/* Gives bucket b the places from `place` on, slice by slice. */
static void reserve_places(const histogram *table, int b, int place) {
  table->wanted[b] = 1;
  for (int k = 0; k < table->slices; k++) {
    int *size = table->sizes + tl_offset(table->width, k) + b;
    const int next = place + *size;
    *size = place;
    place = next;
  }
}

/* Makes a run of each bucket that holds a target, and returns how many there are. */
static int plan_runs(const histogram *table, stretch all) {
  int runs = 0, places = 0;
  all.n = table->sample->n;
  for (int k = 1; k <= table->slices; k++) all.n -= table->sizes[tl_offset(table->width, k) - 1];
  for (int b = 0; all.count > 0; b++) {
    int size = 0;
    tl_sum mass = {0, 0};
    for (int k = 0; k < table->slices; k++) {
      const size_t cell = tl_offset(table->width, k) + (size_t)b;
      size += table->sizes[cell];
      if (table->masses) tl_sum_merge(&mass, table->masses[cell]);
    }
    if (size == 0) continue;
    const stretch run = take_front(&all, size, table->masses ? mass : (tl_sum){size, 0});
    if (run.count == 0) continue;
    table->runs[runs++] = run;
    reserve_places(table, b, places);
    places += size;
  }
  return runs;
}

static void by_buckets(tl_context *context, const tl_values *sample, stretch all);

/* Buckets again only while they at least halve the values, which bounds the work. */
static tl_status finish_run(tl_context *worker, void *data, int index) {
  const histogram *table = data;
  const stretch run = table->runs[index];
  if (run.n > FEW_VALUES) {
    const tl_values values = {run.n, run.x, run.weight};
    const tl_census census = tl_take_census(worker, &values);
    if (census.least == census.greatest) {
      settle(&run, census.least, census.mass);
      return TL_OK;
    }
    if (run.n <= table->sample->n / 2) {
      by_buckets(worker, &values, (stretch){0, NULL, NULL, run.before, run.targets, run.count});
      return TL_OK;
    }
  }
  by_partitioning(worker, run);
  return TL_OK;
}

/* `all` holds the targets and the weight before the sample, but no values. */
static void by_buckets(tl_context *context, const tl_values *sample, stretch all) {
  const tl_mark mark = tl_mark_now(context);
  histogram table = {.sample = sample, .buckets = choose_buckets(sample)};
  table.slices = tl_block_count(sample->n, tl_values_per_slice(sample->n));
  table.width = table.buckets.last + 2;
  table.sizes = TL_ZEROS(context, int, table.width *table.slices);
  table.masses = sample->weight ? TL_ZEROS(context, tl_sum, table.width * table.slices) : NULL;
  table.wanted = TL_ZEROS(context, unsigned char, table.width);
  table.runs = TL_NEW(context, stretch, tl_min(all.count, table.width));
  tl_parallel_for(context, table.slices, 4.0 * sample->n, count_slice, &table);

  const int runs = plan_runs(&table, all);
  int kept = 0;
  for (int k = 0; k < runs; k++) kept += table.runs[k].n;
  table.x = TL_NEW(context, double, kept);
  table.weight = sample->weight ? TL_NEW(context, double, kept) : NULL;
  for (int k = 0, place = 0; k < runs; place += table.runs[k++].n) {
    table.runs[k].x = table.x + place;
    table.runs[k].weight = table.weight ? table.weight + place : NULL;
  }
  tl_parallel_for(context, table.slices, 4.0 * sample->n, gather_slice, &table);
  tl_parallel_for(context, runs, 20.0 * kept, finish_run, &table);
  tl_release(context, mark);
}

void tl_locate(tl_context *context, const tl_values *sample, tl_target *targets, int count) {
  stretch all = {.targets = targets, .count = count};
  if (sample->n > FEW_VALUES) {
    by_buckets(context, sample, all);
    return;
  }
  double x[FEW_VALUES] = {0}, weight[FEW_VALUES] = {0};
  all.x = x;
  all.weight = sample->weight ? weight : NULL;
  for (int i = 0; i < sample->n; i++) {
    x[all.n] = sample->x[i];
    if (sample->weight) weight[all.n] = sample->weight[i];
    all.n += is_present(sample, i);
  }
  if (all.n > 0) by_partitioning(context, all);
}
