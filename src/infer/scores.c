#include "infer/scores.h"

#include "base/threads.h"
#include "linalg/pass.h"

#include <math.h>
#include <string.h>

/* No score is enlarged by more than the reciprocal of this. */
static const double LEAST_LEFT = 0.01;

typedef struct {
  const tl_matrix *x;
  const double *score;
  const int *cluster;
  int count; /* rows of `out` */
  double *out;
} summation;

static tl_status sum_clusters(tl_context *worker, void *data, int j) {
  (void)worker;
  const summation *job = data;
  const double *x = job->x->column[j];
  double *out = job->out + tl_offset(job->count, j);
  memset(out, 0, (size_t)job->count * sizeof *out);
  for (int i = 0; i < job->x->n; i++) out[job->cluster[i]] += job->score[i] * x[i];
  return TL_OK;
}

void tl_scores_by_cluster(tl_context *context, const tl_matrix *x, const double *score,
                          const int *cluster, int count, double *out) {
  summation job = {x, score, cluster, count, out};
  tl_parallel_for(context, x->p, 4.0 * x->n * x->p, sum_clusters, &job);
}

static tl_status sum_windows(tl_context *worker, void *data, int j) {
  (void)worker;
  const summation *job = data;
  const int n = job->x->n, width = job->count - n + 1;
  const double *x = job->x->column[j];
  double *out = job->out + tl_offset(job->count, j), sum = 0;
  for (int i = 0; i < job->count; i++) {
    const double entering = i < n ? job->score[i] * x[i] : 0;
    const double leaving = i >= width ? job->score[i - width] * x[i - width] : 0;
    out[i] = sum += entering - leaving;
  }
  return TL_OK;
}

void tl_scores_by_window(tl_context *context, const tl_matrix *x, const double *score, int lag,
                         double *out) {
  summation job = {x, score, NULL, x->n + lag, out};
  tl_parallel_for(context, x->p, 4.0 * x->n * x->p, sum_windows, &job);
}

typedef struct {
  const tl_score_rows *rows;
  double *out;
} enlargement;

static void enlarge_block(tl_context *worker, const void *data, tl_range block, double *unused) {
  (void)worker, (void)unused;
  const enlargement *job = data;
  const tl_score_rows rows = *job->rows;
  const double per_far = 1 / (2 * rows.usual_norm * rows.usual_norm);
  for (int i = block.from; i < block.from + block.count; i++) {
    const double power = rows.norm[i] * rows.norm[i] * per_far;
    double left = 1 - rows.curvature[i] * rows.reach[i] * rows.reach[i];
    if (power > 1 && left > LEAST_LEFT) left = pow(left, fmin(power, 2));
    job->out[i] = rows.score[i] / tl_within(left, LEAST_LEFT, INFINITY);
  }
}

void tl_scores_without_pull(tl_context *context, const tl_score_rows *rows, double *out) {
  const enlargement job = {rows, out};
  tl_run_pass(context, &(tl_pass){enlarge_block, &job, rows->n, TL_BLOCK_ROWS, 10, 0}, NULL);
}
