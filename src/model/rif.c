#include "model/rif.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/pass.h"

#include <math.h>
#include <string.h>

/* The cost of a row's score and height, in multiply-adds. */
static const double SCORE_WORK = 10;

void tl_rif_scores(tl_context *context, const tl_quantile_kernel *kernel, int n, const double *y,
                   double *score) {
  double height[TL_BLOCK_ROWS], slope[TL_BLOCK_ROWS];
  for (int from = 0; from < n; from += TL_BLOCK_ROWS) {
    const int count = n - from < TL_BLOCK_ROWS ? n - from : TL_BLOCK_ROWS;
    tl_convolution(context)->quantile_scores(kernel, count, y + from, score + from, height, slope);
  }
}

typedef struct {
  const tl_rif_problem *problem;
  const tl_rif_fit *fit;
  const double *weight;
  double *terms;
} rif_job;

static void sum_block(tl_context *worker, const void *data, tl_range rows, double *sums) {
  const rif_job *job = data;
  const tl_rif_problem *problem = job->problem;
  const tl_dense_kernels *dense = tl_dense(worker);
  const double *weight = job->weight + rows.from;
  const int p = problem->z.p;
  double score[TL_BLOCK_ROWS], height[TL_BLOCK_ROWS], slope[TL_BLOCK_ROWS];
  for (int k = 0; k < problem->count; k++, sums += 2 * p + 2) {
    tl_convolution(worker)->quantile_scores(problem->kernels + k, rows.count,
                                            problem->y + rows.from, score, height, slope);
    sums[2 * p] += dense->dot(rows.count, weight, height);
    sums[2 * p + 1] += dense->dot(rows.count, weight, slope);
    dense->multiply_each(rows.count, weight, score, score);
    dense->accumulate(&problem->z, rows, score, sums);
    dense->multiply_each(rows.count, weight, height, height);
    dense->accumulate(&problem->z, rows, height, sums + p);
  }
}

void tl_rif_sums(tl_context *context, const tl_rif_problem *problem, const double *weight,
                 double *sums) {
  const rif_job job = {.problem = problem, .weight = weight};
  const size_t length = tl_offset(2 * problem->z.p + 2, problem->count);
  const double work = (double)length + SCORE_WORK * problem->count;
  memset(sums, 0, length * sizeof(double));
  tl_run_pass(context, &(tl_pass){sum_block, &job, problem->z.n, TL_BLOCK_ROWS, work, length},
              sums);
}

/* The columns `out` start at the block's first row. */
static void block_terms(tl_context *worker, const rif_job *job, tl_range rows, double *const *out) {
  const tl_matrix *z = &job->problem->z;
  const tl_rif_fit fit = *job->fit;
  const tl_dense_kernels *dense = tl_dense(worker);
  const double *leverage = fit.leverage + rows.from;
  double *height = out[z->p], *score = out[z->p + 1];
  double slope[TL_BLOCK_ROWS], residual[TL_BLOCK_ROWS];
  tl_convolution(worker)->quantile_scores(job->problem->kernels, rows.count,
                                          job->problem->y + rows.from, score, height, slope);
  dense->combine(z, rows, -1, fit.coef, fit.response ? fit.response + rows.from : score, residual);
  for (int i = 0; i < rows.count; i++) {
    const double raw = residual[i] + fit.shift, square = raw * raw / (1 - leverage[i]);
    residual[i] = copysign(sqrt(square > leverage[i] ? square : leverage[i]), raw);
    height[i] -= fit.density;
  }
  for (int j = 0; j < z->p; j++)
    dense->multiply_each(rows.count, z->column[j] + rows.from, residual, out[j]);
}

static void write_block(tl_context *worker, const void *data, tl_range rows, double *unused) {
  (void)unused;
  const rif_job *job = data;
  const tl_matrix *z = &job->problem->z;
  double **out = TL_NEW(worker, double *, z->p + 2);
  for (int j = 0; j < z->p + 2; j++) out[j] = job->terms + tl_offset(z->n, j) + rows.from;
  block_terms(worker, job, rows, out);
}

void tl_rif_terms(tl_context *context, const tl_rif_problem *problem, const tl_rif_fit *fit,
                  double *terms) {
  const rif_job job = {.problem = problem, .fit = fit, .terms = terms};
  const double work = 2.0 * problem->z.p + 2 * SCORE_WORK;
  tl_run_pass(context, &(tl_pass){write_block, &job, problem->z.n, TL_BLOCK_ROWS, work, 0}, NULL);
}

static void gram_block(tl_context *worker, const void *data, tl_range rows, double *gram) {
  const rif_job *job = data;
  const int size = job->problem->z.p + 2;
  double **columns = tl_columns_new(worker, rows.count, size);
  block_terms(worker, job, rows, columns);
  const tl_matrix terms = tl_matrix_of(columns, rows.count, size);
  tl_dense(worker)->gram(&terms, (tl_range){0, rows.count}, job->weight + rows.from, gram);
}

void tl_rif_gram(tl_context *context, const tl_rif_problem *problem, const tl_rif_fit *fit,
                 const double *weight, double *gram) {
  const rif_job job = {.problem = problem, .fit = fit, .weight = weight};
  const int size = problem->z.p + 2;
  const size_t length = tl_offset(size, size);
  const double work = 0.5 * (double)length + 2 * SCORE_WORK;
  memset(gram, 0, length * sizeof(double));
  tl_run_pass(context, &(tl_pass){gram_block, &job, problem->z.n, TL_BLOCK_ROWS, work, length},
              gram);
  tl_mirror_upper(size, gram);
}

typedef struct {
  const tl_scaled_product *products;
  int count;
  double *out;
} product_sum;

static void add_products(tl_context *worker, const void *data, tl_range rows, double *unused) {
  (void)unused;
  const product_sum *job = data;
  const tl_dense_kernels *dense = tl_dense(worker);
  double column[TL_BLOCK_ROWS];
  for (int j = 0; j < job->products->by.p; j++) {
    double *out = job->out + tl_offset(job->products->x.n, j) + rows.from;
    memset(out, 0, (size_t)rows.count * sizeof(double));
    for (int k = 0; k < job->count; k++) {
      const tl_scaled_product *product = job->products + k;
      dense->combine(&product->x, rows, 1, product->by.column[j], NULL, column);
      dense->multiply_each(rows.count, product->scale + rows.from, column, column);
      dense->add_scaled(rows.count, 1, column, out);
    }
  }
}

void tl_sum_products(tl_context *context, const tl_scaled_product *products, int count,
                     double *out) {
  const product_sum job = {products, count, out};
  const double work = (double)count * products->x.p * products->by.p;
  tl_run_pass(context, &(tl_pass){add_products, &job, products->x.n, TL_BLOCK_ROWS, work, 0}, NULL);
}
