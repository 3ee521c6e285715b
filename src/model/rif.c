#include "model/rif.h"

#include "kernel/dense.h"
#include "linalg/pass.h"

#include <math.h>

/* In bandwidths; the kernel has 2e-9 of its mass beyond. */
static const double REACH = 6;
static const double ROOT_TWO_PI = 2.50662827463100050242;

typedef struct {
  const tl_matrix *z;
  const double *y, *weight;
  const tl_rif_kernel *kernel;
  double *score, *height;
} scoring;

static void score_block(tl_context *worker, const void *data, tl_range rows, double *sums) {
  const scoring *job = data;
  const tl_rif_kernel kernel = *job->kernel;
  const tl_dense_kernels *dense = tl_dense(worker);
  const double *y = job->y + rows.from, *weight = job->weight + rows.from;
  const double precision = 1 / kernel.bandwidth;
  double *score = job->score + rows.from, *height = job->height + rows.from;
  double weighted[TL_BLOCK_ROWS], density = 0, slope = 0;
  int near[TL_BLOCK_ROWS], count = 0;
  for (int i = 0; i < rows.count; i++) {
    score[i] = kernel.tau - (y[i] < kernel.quantile);
    height[i] = 0;
    near[count] = i;
    count += (fabs(y[i] - kernel.centre) * precision < REACH) | (y[i] == kernel.quantile);
  }
  for (int k = 0; k < count; k++) {
    const int i = near[k];
    const double distance = (y[i] - kernel.centre) * precision;
    if (kernel.smoothed)
      score[i] = kernel.tau - 0.5 * erfc(distance / sqrt(2));
    else if (y[i] == kernel.quantile)
      score[i] -= kernel.ties;
    if (y[i] != kernel.atom) height[i] = exp(-0.5 * distance * distance) * precision / ROOT_TWO_PI;
    density += weight[i] * height[i];
    slope += weight[i] * height[i] * distance * precision;
  }
  const int p = job->z->p;
  dense->multiply_each(rows.count, weight, score, weighted);
  dense->accumulate(job->z, rows, weighted, sums);
  dense->multiply_each(rows.count, weight, height, weighted);
  dense->accumulate(job->z, rows, weighted, sums + p);
  sums[2 * p] += density;
  sums[2 * p + 1] += slope;
}

void tl_rif_scores(tl_context *context, const tl_matrix *z, const double *y, const double *weight,
                   const tl_rif_kernel *kernel, double *score, double *height, double *sums) {
  const scoring job = {z, y, weight, kernel, score, height};
  const size_t length = 2 * (size_t)z->p + 2;
  for (size_t j = 0; j < length; j++) sums[j] = 0;
  tl_run_pass(context, &(tl_pass){score_block, &job, z->n, TL_BLOCK_ROWS, 2.0 * z->p + 20, length},
              sums);
}

typedef struct {
  const tl_matrix *z;
  const double *response, *coef, *leverage;
  double *out;
} scaling;

static void scale_block(tl_context *worker, const void *data, tl_range rows, double *unused) {
  (void)unused;
  const scaling *job = data;
  const tl_dense_kernels *dense = tl_dense(worker);
  const double *leverage = job->leverage + rows.from;
  double residual[TL_BLOCK_ROWS];
  dense->combine(job->z, rows, -1, job->coef, job->response + rows.from, residual);
  for (int i = 0; i < rows.count; i++) {
    const double square = residual[i] * residual[i] / (1 - leverage[i]);
    residual[i] = copysign(sqrt(square > leverage[i] ? square : leverage[i]), residual[i]);
  }
  for (int j = 0; j < job->z->p; j++)
    dense->multiply_each(rows.count, job->z->column[j] + rows.from, residual,
                         job->out + tl_offset(job->z->n, j) + rows.from);
}

void tl_rif_terms(tl_context *context, const tl_matrix *z, const double *response,
                  const double *coef, const double *leverage, double *out) {
  const scaling job = {z, response, coef, leverage, out};
  tl_run_pass(context, &(tl_pass){scale_block, &job, z->n, TL_BLOCK_ROWS, 2.0 * z->p + 10, 0},
              NULL);
}
