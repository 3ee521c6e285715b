#include "design/features.h"

#include "base/threads.h"
#include "kernel/dense.h"
#include "kernel/ramp.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

enum {
  TASK_ENTRIES = 1 << 16, /* at least this much of X to a task */
  PANEL_COLUMNS = 24      /* with a block of rows, a panel stays in the second cache */
};

const double *tl_features_column(const tl_features *x, int j, double *room) {
  if (j == x->p) {
    for (int i = 0; i < x->n; i++) room[i] = 1;
    return room;
  }
  if (x->column) return x->column[j];
  memset(room, 0, (size_t)x->n * sizeof *room);
  for (int k = x->start[j]; k < x->start[j + 1]; k++) room[x->row[k]] = x->value[k];
  return room;
}

tl_matrix tl_features_matrix(tl_context *context, const tl_features *x, const int *which,
                             int count) {
  const double **columns = TL_NEW(context, const double *, count);
  for (int k = 0; k < count; k++) {
    const bool in_place = x->column && which[k] < x->p;
    columns[k] = tl_features_column(x, which[k], in_place ? NULL : TL_NEW(context, double, x->n));
  }
  return (tl_matrix){x->n, count, columns};
}

static double entries(const tl_features *x) {
  return x->column ? (double)x->n * x->p : (double)x->start[x->p] + x->p;
}

static int columns_per_task(const tl_features *x) {
  const int enough = (int)fmin(x->p, TASK_ENTRIES * (double)x->p / fmax(entries(x), 1));
  return tl_block_count(enough + 1, PANEL_COLUMNS) * PANEL_COLUMNS;
}

typedef struct {
  const tl_features *x;
  const tl_matrix *v;
  double *const *out;
} crossing;

static void cross_sparse(const crossing *job, tl_range columns) {
  const tl_features *x = job->x;
  for (int m = 0; m < job->v->p; m++) {
    const double *v = job->v->column[m];
    for (int j = columns.from; j < columns.from + columns.count; j++) {
      double sum = 0;
      for (int k = x->start[j]; k < x->start[j + 1]; k++) sum += x->value[k] * v[x->row[k]];
      job->out[m][j] = sum;
    }
  }
}

static void cross_dense(tl_context *context, const crossing *job, tl_range columns) {
  const tl_dense_kernels *dense = tl_dense(context);
  const int n = job->x->n, m = job->v->p;
  double *sums = TL_NEW(context, double, tl_offset(PANEL_COLUMNS, m));
  for (int index = 0; index < tl_block_count(columns.count, PANEL_COLUMNS); index++) {
    const tl_range part = tl_block(columns.count, PANEL_COLUMNS, index);
    const int first = columns.from + part.from;
    const tl_matrix panel = {n, part.count, job->x->column + first};
    memset(sums, 0, tl_offset(part.count, m) * sizeof *sums);
    if (m == 1)
      dense->accumulate(&panel, (tl_range){0, n}, job->v->column[0], sums);
    else
      for (int block = 0; block < tl_block_count(n, 2 * TL_BLOCK_ROWS); block++)
        dense->cross(&panel, job->v, tl_block(n, 2 * TL_BLOCK_ROWS, block), sums);
    for (int k = 0; k < m; k++)
      memcpy(job->out[k] + first, sums + tl_offset(part.count, k),
             (size_t)part.count * sizeof *sums);
  }
}

static tl_status cross_task(tl_context *worker, void *data, int index) {
  const crossing *job = data;
  const tl_range columns = tl_block(job->x->p, columns_per_task(job->x), index);
  if (job->x->column)
    cross_dense(worker, job, columns);
  else
    cross_sparse(job, columns);
  return TL_OK;
}

void tl_features_cross(tl_context *context, const tl_features *x, const tl_matrix *v,
                       double *const *out) {
  tl_parallel_for(context, tl_block_count(x->p, columns_per_task(x)), entries(x) * v->p, cross_task,
                  &(crossing){x, v, out});
}

typedef struct {
  const tl_features *x;
  const double *weight;
  int anchor; /* a row that has weight */
  tl_moments *out;
} measuring;

/* Both forms measure first from one of the column's own values, so that a constant gives zeros. */
static void measure_dense(const tl_context *context, const measuring *job, int j) {
  const double *column = job->x->column[j], total = job->out->total;
  double sums[2];
  const tl_ramp_kernels *kernels = tl_ramp(context);
  kernels->moments(job->x->n, column, job->weight, column[job->anchor], sums);
  job->out->mean[j] = column[job->anchor] + sums[0] / total;
  kernels->moments(job->x->n, column, job->weight, job->out->mean[j], sums);
  job->out->sd[j] = sqrt(sums[1] / total);
}

static void sparse_sums(const measuring *job, int j, double about, double sums[2]) {
  const tl_features *x = job->x;
  double zeros_weight = job->out->total;
  int zeros = job->out->rows;
  sums[0] = sums[1] = 0;
  for (int k = x->start[j]; k < x->start[j + 1]; k++) {
    const double weight = job->weight ? job->weight[x->row[k]] : 1, away = x->value[k] - about;
    sums[0] += weight * away;
    sums[1] += weight * away * away;
    zeros_weight -= weight;
    zeros -= weight > 0;
  }
  if (zeros == 0 || zeros_weight < 0) return;
  sums[0] -= zeros_weight * about;
  sums[1] += zeros_weight * about * about;
}

static void measure_sparse(const measuring *job, int j) {
  const tl_features *x = job->x;
  double about = 0, sums[2];
  for (int k = x->start[j]; k < x->start[j + 1] && x->row[k] <= job->anchor; k++)
    if (x->row[k] == job->anchor) about = x->value[k];
  sparse_sums(job, j, about, sums);
  job->out->mean[j] = about + sums[0] / job->out->total;
  sparse_sums(job, j, job->out->mean[j], sums);
  job->out->sd[j] = sqrt(sums[1] / job->out->total);
}

static tl_status measure_task(tl_context *worker, void *data, int index) {
  const measuring *job = data;
  const tl_range columns = tl_block(job->x->p, columns_per_task(job->x), index);
  for (int j = columns.from; j < columns.from + columns.count; j++) {
    if (job->x->column)
      measure_dense(worker, job, j);
    else
      measure_sparse(job, j);
    if (!isfinite(job->out->sd[j])) return TL_NOT_FINITE;
  }
  return TL_OK;
}

tl_status tl_features_moments(tl_context *context, const tl_features *x, const double *weight,
                              tl_moments *out) {
  *out = (tl_moments){.mean = TL_NEW(context, double, x->p), .sd = TL_NEW(context, double, x->p)};
  measuring job = {.x = x, .weight = weight, .out = out};
  for (int i = x->n - 1; i >= 0; i--) {
    if (weight && weight[i] == 0) continue;
    out->total += weight ? weight[i] : 1;
    out->rows++;
    job.anchor = i;
  }
  return tl_parallel_for(context, tl_block_count(x->p, columns_per_task(x)), 2 * entries(x),
                         measure_task, &job);
}
