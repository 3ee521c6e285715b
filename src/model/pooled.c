#include "model/pooled.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <string.h>

/* A block's quantiles at some sixty levels stay in the second cache. */
enum { BLOCK_ROWS = 256 };

typedef struct {
  const tl_pooled *model;
  const double *values; /* each row's response, or its weight */
  const double *points;
  int count;
  double *out;
} job;

static double **block_quantiles(tl_context *worker, const tl_pooled *model, tl_range rows) {
  double **quantiles = tl_columns_new(worker, rows.count, model->planes.p);
  tl_dense(worker)->product(&model->x, rows, &model->planes, quantiles);
  return quantiles;
}

static void rank_block(tl_context *worker, const void *data, tl_range rows, double *unused) {
  (void)unused;
  const job *task = data;
  const int last = task->model->planes.p - 1;
  const double *level = task->model->levels, *y = task->values + rows.from;
  double **q = block_quantiles(worker, task->model, rows), *rank = task->out + rows.from;
  for (int i = 0; i < rows.count; i++)
    rank[i] = level[0] * (q[0][i] <= y[i]) + (1 - level[last]) * (q[last][i] <= y[i]);
  for (int m = 0; m < last; m++) {
    const double mass = level[m + 1] - level[m], *from = q[m], *to = q[m + 1];
    for (int i = 0; i < rows.count; i++) {
      const bool starts_under = from[i] <= y[i], ends_under = to[i] <= y[i];
      if (starts_under == ends_under) {
        rank[i] += mass * starts_under;
      } else {
        const double crossing = (y[i] - from[i]) / (to[i] - from[i]);
        rank[i] += mass * (starts_under ? crossing : 1 - crossing);
      }
    }
  }
}

void tl_pooled_ranks(tl_context *context, const tl_pooled *model, const double *y, double *out) {
  const job task = {.model = model, .values = y, .out = out};
  const double work = (double)model->planes.p * (model->x.p + 2);
  tl_run_pass(context, &(tl_pass){rank_block, &task, model->x.n, BLOCK_ROWS, work, 0}, NULL);
}

/* How many points lie under each of n values. The searches run side by side, without branches. */
static void locate(const job *task, const double *values, int n, int *under) {
  memset(under, 0, (size_t)n * sizeof *under);
  for (int left = task->count; left > 1; left -= left / 2) {
    const int half = left / 2;
    const double *probe = task->points + half - 1;
    for (int i = 0; i < n; i++) under[i] += half * (probe[under[i]] < values[i]);
  }
  for (int i = 0; i < n; i++) under[i] += task->points[under[i]] < values[i];
}

/* The sum is piecewise linear, and `changes` holds what its intercept and slope gain at each point.
 * A stretch between two levels adds a ramp from its lower end to its upper one. */
static void share_block(tl_context *worker, const void *data, tl_range rows, double *changes) {
  const job *task = data;
  const int last = task->model->planes.p - 1;
  const double *level = task->model->levels, *weight = task->values + rows.from;
  const double origin = task->points[task->count / 2];
  double **q = block_quantiles(worker, task->model, rows);
  int *before = TL_NEW(worker, int, rows.count), *after = TL_NEW(worker, int, rows.count);
  locate(task, q[0], rows.count, before);
  for (int i = 0; i < rows.count; i++) changes[2 * before[i]] += level[0] * weight[i];
  for (int m = 0; m < last; m++) {
    locate(task, q[m + 1], rows.count, after);
    for (int i = 0; i < rows.count; i++) {
      const double mass = (level[m + 1] - level[m]) * weight[i];
      double *start = changes + 2 * tl_min(before[i], after[i]);
      double *end = changes + 2 * tl_max(before[i], after[i]);
      end[0] += mass;
      if (start == end) continue;
      const bool rises = before[i] < after[i];
      const double low = q[m + !rises][i], slope = mass / (q[m + rises][i] - low);
      start[0] -= slope * (low - origin);
      start[1] += slope;
      end[0] += slope * (low - origin);
      end[1] -= slope;
    }
    memcpy(before, after, (size_t)rows.count * sizeof *before);
  }
  for (int i = 0; i < rows.count; i++) changes[2 * before[i]] += (1 - level[last]) * weight[i];
}

void tl_pooled_shares(tl_context *context, const tl_pooled *model, const double *weight,
                      const double *points, int count, double *out) {
  const size_t length = 2 * ((size_t)count + 1);
  double *changes = TL_ZEROS(context, double, length), intercept = 0, slope = 0;
  const job task = {.model = model, .values = weight, .points = points, .count = count};
  const double work = (double)model->planes.p * (model->x.p + 20);
  tl_run_pass(context, &(tl_pass){share_block, &task, model->x.n, BLOCK_ROWS, work, length},
              changes);
  for (int k = 0; k < count; k++) {
    intercept += changes[2 * k];
    slope += changes[2 * k + 1];
    out[k] = intercept + slope * (points[k] - points[count / 2]);
  }
}
