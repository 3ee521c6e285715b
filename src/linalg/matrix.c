#include "linalg/matrix.h"

#include "base/threads.h"
#include "kernel/dense.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  SLICE_ENTRIES = 1 << 16,  /* at least this much of X to a task */
  SLICE_UNIT = 64,          /* rows */
  TILE_ROWS = 192,          /* rows that a matrix product keeps in cache */
  PARTIAL_ENTRIES = 1 << 22 /* room for the slices' partial Gram matrices */
};

/* Matrix products do several multiply-adds in the time that a pass over memory does one. */
static const double PRODUCT_COST = 0.2;
/* And fetching a scattered entry takes the time of several. */
static const double GATHER_COST = 8;

double **tl_columns_new(tl_context *context, int n, int p) {
  /* An odd number of cache lines, so that a row's entries fall in different cache sets. */
  const size_t stride = (size_t)(tl_block_count(n, TL_MAX_LANES) | 1) * TL_MAX_LANES;
  double *values = TL_NEW(context, double, stride *(size_t)p);
  double **columns = TL_NEW(context, double *, p);
  for (int j = 0; j < p; j++) columns[j] = values + stride * (size_t)j;
  return columns;
}

tl_matrix tl_matrix_view(tl_context *context, const double *values, int n, int p) {
  const double **columns = TL_NEW(context, const double *, p);
  for (int j = 0; j < p; j++) columns[j] = values + tl_offset(n, j);
  return (tl_matrix){n, p, columns};
}

tl_matrix tl_matrix_columns(tl_context *context, const tl_matrix *x, const int *which, int count) {
  const double **columns = TL_NEW(context, const double *, count);
  for (int j = 0; j < count; j++) columns[j] = x->column[which[j]];
  return (tl_matrix){x->n, count, columns};
}

typedef struct {
  const tl_matrix *x;
  const int *rows;
  int count, columns_per_task;
  double *const *to;
} gathering;

static tl_status gather_columns(tl_context *worker, void *data, int index) {
  const gathering *job = data;
  const tl_range columns = tl_block(job->x->p, job->columns_per_task, index);
  const tl_matrix from = {job->x->n, columns.count, job->x->column + columns.from};
  tl_dense(worker)->gather(&from, job->rows, job->count, job->to + columns.from, 0);
  return TL_OK;
}

tl_matrix tl_matrix_rows(tl_context *context, const tl_matrix *x, const int *which, int count) {
  gathering job = {x, which, count, tl_max(2, SLICE_ENTRIES / 8 / tl_max(count, 1)),
                   tl_columns_new(context, count, x->p)};
  tl_parallel_for(context, tl_block_count(x->p, job.columns_per_task), GATHER_COST * count * x->p,
                  gather_columns, &job);
  return tl_matrix_of(job.to, count, x->p);
}

double *tl_vector_rows(tl_context *context, const double *v, const int *which, int count) {
  if (!v) return NULL;
  double *copy = TL_NEW(context, double, count);
  for (int k = 0; k < count; k++) copy[k] = v[which[k]];
  return copy;
}

bool tl_vector_is_finite(const double *v, int n) {
  bool finite = true;
  for (int i = 0; i < n; i++) finite &= fabs(v[i]) <= DBL_MAX;
  return finite;
}

/* Equal slices, each with enough work for a task. */
static int slice_rows_for(const tl_matrix *x, double cost_per_entry, int most) {
  const double affordable = cost_per_entry * x->n * x->p / SLICE_ENTRIES;
  int slices = 1;
  while (2 * slices <= most && 2 * slices <= affordable && 2 * slices * SLICE_UNIT <= x->n)
    slices *= 2;
  return tl_max(1, tl_block_count(tl_block_count(x->n, slices), SLICE_UNIT)) * SLICE_UNIT;
}

int tl_slice_rows(const tl_matrix *x) { return slice_rows_for(x, 1, TL_MAX_SLICES); }

/* One pass over X: `step` handles a block of rows, adding into `sum` if the pass has one. */
typedef struct pass pass;
struct pass {
  void (*step)(tl_context *context, const pass *job, tl_range rows, double *sum);
  const tl_matrix *x, *by;
  const double *coef, *vector;
  double alpha, *out, *const *outs;
  int block_rows, slice_rows;
  size_t sum_length;
  double *sums;
};

static void run_rows(tl_context *context, const pass *job, tl_range slice, double *sum) {
  for (int block = 0; block < tl_block_count(slice.count, job->block_rows); block++) {
    tl_range rows = tl_block(slice.count, job->block_rows, block);
    rows.from += slice.from;
    job->step(context, job, rows, sum);
  }
}

static tl_status run_slice(tl_context *worker, void *data, int index) {
  const pass *job = data;
  run_rows(worker, job, tl_block(job->x->n, job->slice_rows, index),
           job->sums + job->sum_length * (size_t)index);
  return TL_OK;
}

static void run_pass(tl_context *context, pass *job, double cost_per_entry, double *sum) {
  const tl_matrix *x = job->x;
  if (cost_per_entry * x->n * x->p < 2 * SLICE_ENTRIES && x->n <= job->block_rows) {
    job->step(context, job, (tl_range){0, x->n}, sum);
    return;
  }
  const size_t room = PARTIAL_ENTRIES / (job->sum_length + 1) + 2;
  /* Each slice's partial sums cost as much as several rows. */
  const int most =
      job->sum_length > (size_t)x->p ? tl_max(1, x->n / tl_max(256, 2 * x->p)) : TL_MAX_SLICES;
  job->slice_rows = slice_rows_for(x, cost_per_entry,
                                   tl_min(most, room < TL_MAX_SLICES ? (int)room : TL_MAX_SLICES));
  const int slices = tl_block_count(x->n, job->slice_rows);
  if (slices <= 1) {
    run_rows(context, job, (tl_range){0, x->n}, sum);
    return;
  }
  const tl_mark mark = tl_mark_now(context);
  job->sums = TL_ZEROS(context, double, job->sum_length *(size_t)slices);
  tl_parallel_for(context, slices, cost_per_entry * x->n * x->p, run_slice, job);
  for (int slice = 0; slice < slices; slice++) {
    const double *partial = job->sums + job->sum_length * (size_t)slice;
    for (size_t k = 0; k < job->sum_length; k++) sum[k] += partial[k];
  }
  tl_release(context, mark);
}

static void combine_step(tl_context *context, const pass *job, tl_range rows, double *sum) {
  (void)sum;
  tl_dense(context)->combine(job->x, rows, job->alpha, job->coef,
                             job->vector ? job->vector + rows.from : NULL, job->out + rows.from);
}

void tl_matrix_combine(tl_context *context, const tl_matrix *x, double alpha, const double *coef,
                       const double *start, double *out) {
  pass job = {.step = combine_step,
              .x = x,
              .coef = coef,
              .vector = start,
              .alpha = alpha,
              .out = out,
              .block_rows = 4 * TL_BLOCK_ROWS};
  run_pass(context, &job, 1, NULL);
}

static void accurate_step(tl_context *context, const pass *job, tl_range rows, double *sum) {
  (void)sum;
  tl_dense(context)->combine_accurately(job->x, rows, job->alpha, job->coef,
                                        job->vector ? job->vector + rows.from : NULL,
                                        job->out + rows.from);
}

void tl_matrix_combine_accurately(tl_context *context, const tl_matrix *x, double alpha,
                                  const double *coef, const double *start, double *out) {
  pass job = {.step = accurate_step,
              .x = x,
              .coef = coef,
              .vector = start,
              .alpha = alpha,
              .out = out,
              .block_rows = 4 * TL_BLOCK_ROWS};
  run_pass(context, &job, 4, NULL);
}

static void accumulate_step(tl_context *context, const pass *job, tl_range rows, double *sum) {
  tl_dense(context)->accumulate(job->x, rows, job->vector + rows.from, sum);
}

void tl_matrix_accumulate(tl_context *context, const tl_matrix *x, const double *v, double *sum) {
  pass job = {.step = accumulate_step,
              .x = x,
              .vector = v,
              .block_rows = 4 * TL_BLOCK_ROWS,
              .sum_length = (size_t)x->p};
  run_pass(context, &job, 1, sum);
}

/* A tile of a wide product is long enough to be worth a poll. */
static void poll_if_wide(tl_context *context, const tl_matrix *x) {
  if (x->p > 128) tl_poll(context);
}

static void product_step(tl_context *context, const pass *job, tl_range rows, double *sum) {
  (void)sum;
  const tl_mark mark = tl_mark_now(context);
  double **to = TL_NEW(context, double *, job->by->p);
  for (int j = 0; j < job->by->p; j++) to[j] = job->outs[j] + rows.from;
  tl_dense(context)->product(job->x, rows, job->by, to);
  tl_release(context, mark);
  poll_if_wide(context, job->x);
}

void tl_matrix_product(tl_context *context, const tl_matrix *x, const tl_matrix *by,
                       double *const *out) {
  pass job = {.step = product_step, .x = x, .by = by, .outs = out, .block_rows = TILE_ROWS};
  run_pass(context, &job, 1 + PRODUCT_COST * by->p, NULL);
}

static void gram_step(tl_context *context, const pass *job, tl_range rows, double *sum) {
  const tl_dense_kernels *dense = tl_dense(context);
  const tl_matrix *x = job->x;
  poll_if_wide(context, x);
  if (!job->vector) {
    dense->cross(x, x, rows, true, sum);
    return;
  }
  const tl_mark mark = tl_mark_now(context);
  double **weighted = tl_columns_new(context, rows.count, x->p);
  const double **plain = TL_NEW(context, const double *, x->p);
  for (int j = 0; j < x->p; j++) {
    plain[j] = x->column[j] + rows.from;
    dense->multiply_each(rows.count, plain[j], job->vector + rows.from, weighted[j]);
  }
  const tl_matrix left = tl_matrix_of(weighted, rows.count, x->p);
  dense->cross(&left, &(tl_matrix){rows.count, x->p, plain}, (tl_range){0, rows.count}, true, sum);
  tl_release(context, mark);
}

void tl_matrix_gram(tl_context *context, const tl_matrix *x, const double *weight, double *gram) {
  const int p = x->p;
  pass job = {.step = gram_step,
              .x = x,
              .vector = weight,
              .block_rows = TL_BLOCK_ROWS / 2,
              .sum_length = tl_offset(p, p)};
  memset(gram, 0, job.sum_length * sizeof *gram);
  run_pass(context, &job, 1 + PRODUCT_COST * p / 2, gram);
  for (int j = 0; j < p; j++)
    for (int k = 0; k < j; k++)
      gram[tl_offset(p, k) + (size_t)j] = gram[tl_offset(p, j) + (size_t)k];
}
