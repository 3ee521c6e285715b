#include "linalg/matrix.h"

#include "kernel/dense.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  SMALL_ENTRIES = 1 << 16,         /* that fit in one core's cache */
  VECTOR_ROWS = 4 * TL_BLOCK_ROWS, /* rows that a product with a vector takes at a time */
  PRODUCT_ROWS = 192,              /* and one with a matrix */
  PACKED_COLUMNS = 64 /* from which a block is read so often that an aligned copy repays itself */
};

/* Matrix products do several multiply-adds in the time that a pass over memory does one. */
static const double PRODUCT_COST = 0.2;
/* And fetching a scattered entry takes the time of several. */
static const double GATHER_COST = 6;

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
  double *const *to;
} gathering;

static void gather_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const gathering *job = data;
  (void)sum;
  tl_dense(worker)->gather(job->x, job->rows + rows.from, rows.count, job->to, rows.from);
}

tl_matrix tl_matrix_rows(tl_context *context, const tl_matrix *x, const int *which, int count) {
  const gathering job = {x, which, tl_columns_new(context, count, x->p)};
  tl_run_pass(context, &(tl_pass){gather_step, &job, count, VECTOR_ROWS, GATHER_COST * x->p, 0},
              NULL);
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

/* The simplex multiplies by such matrices in less time than threads take to trade the result. */
static bool is_small(const tl_matrix *x) { return tl_offset(x->n, x->p) < SMALL_ENTRIES; }

typedef struct {
  const tl_matrix *x;
  double alpha;
  const double *coef, *start;
  double *out;
  bool accurate;
} combination;

static void combine_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const combination *job = data;
  const tl_dense_kernels *dense = tl_dense(worker);
  (void)sum;
  (job->accurate ? dense->combine_accurately : dense->combine)(
      job->x, rows, job->alpha, job->coef, job->start ? job->start + rows.from : NULL,
      job->out + rows.from);
}

static void combine(tl_context *context, const combination *job) {
  const double work = job->x->p * (job->accurate ? 4.0 : 1.0);
  tl_run_pass(context, &(tl_pass){combine_step, job, job->x->n, VECTOR_ROWS, work, 0}, NULL);
}

void tl_matrix_combine(tl_context *context, const tl_matrix *x, double alpha, const double *coef,
                       const double *start, double *out) {
  if (is_small(x))
    tl_dense(context)->combine(x, (tl_range){0, x->n}, alpha, coef, start, out);
  else
    combine(context, &(combination){x, alpha, coef, start, out, false});
}

void tl_matrix_combine_accurately(tl_context *context, const tl_matrix *x, double alpha,
                                  const double *coef, const double *start, double *out) {
  combine(context, &(combination){x, alpha, coef, start, out, true});
}

/* A matrix, and a number for each of its rows. */
typedef struct {
  const tl_matrix *x;
  const double *by_row;
} weighted;

static void accumulate_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const weighted *job = data;
  tl_dense(worker)->accumulate(job->x, rows, job->by_row + rows.from, sum);
}

void tl_matrix_accumulate(tl_context *context, const tl_matrix *x, const double *v, double *sum) {
  const tl_pass pass = {accumulate_step, &(weighted){x, v}, x->n, VECTOR_ROWS, x->p, (size_t)x->p};
  tl_run_pass(context, &pass, sum);
}

typedef struct {
  const tl_matrix *x, *by;
  double *const *columns, *lengths; /* one or the other */
} product;

static void product_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const product *job = data;
  (void)sum;
  if (job->lengths) {
    tl_dense(worker)->product_lengths(job->x, rows, job->by, job->lengths + rows.from);
    return;
  }
  double **to = TL_NEW(worker, double *, job->by->p);
  for (int j = 0; j < job->by->p; j++) to[j] = job->columns[j] + rows.from;
  tl_dense(worker)->product(job->x, rows, job->by, to);
}

static void multiply(tl_context *context, const product *job) {
  const double work = job->x->p * (1 + PRODUCT_COST * job->by->p);
  tl_run_pass(context, &(tl_pass){product_step, job, job->x->n, PRODUCT_ROWS, work, 0}, NULL);
}

void tl_matrix_product(tl_context *context, const tl_matrix *x, const tl_matrix *by,
                       double *const *out) {
  multiply(context, &(product){x, by, out, NULL});
}

void tl_matrix_product_lengths(tl_context *context, const tl_matrix *x, const tl_matrix *by,
                               double *out) {
  multiply(context, &(product){x, by, NULL, out});
}

void tl_mirror_upper(int p, double *a) {
  for (int j = 0; j < p; j++)
    for (int k = 0; k < j; k++) a[tl_offset(p, k) + (size_t)j] = a[tl_offset(p, j) + (size_t)k];
}

/* A load that straddles two cache lines costs as much as two. */
static bool is_aligned(const tl_matrix *x) {
  uintptr_t bits = 0;
  for (int j = 0; j < x->p; j++) bits |= (uintptr_t)x->column[j];
  return bits % (TL_MAX_LANES * sizeof(double)) == 0;
}

static void gram_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const weighted *job = data;
  const double *weight = job->by_row ? job->by_row + rows.from : NULL;
  tl_matrix x = *job->x;
  if (x.p >= PACKED_COLUMNS && !is_aligned(&x)) {
    double **copy = tl_columns_new(worker, rows.count, x.p);
    for (int j = 0; j < x.p; j++)
      memcpy(copy[j], x.column[j] + rows.from, (size_t)rows.count * sizeof **copy);
    x = tl_matrix_of(copy, rows.count, x.p);
    rows.from = 0;
  }
  tl_dense(worker)->gram(&x, rows, weight, sum);
}

void tl_matrix_gram(tl_context *context, const tl_matrix *x, const double *weight, double *gram) {
  const int p = x->p;
  const tl_pass pass = {.step = gram_step,
                        .data = &(weighted){x, weight},
                        .n = x->n,
                        .block_rows = p >= PACKED_COLUMNS ? PRODUCT_ROWS : VECTOR_ROWS,
                        .work_per_row = p * (1 + PRODUCT_COST * p / 2),
                        .sum_length = tl_offset(p, p)};
  memset(gram, 0, pass.sum_length * sizeof *gram);
  tl_run_pass(context, &pass, gram);
  tl_mirror_upper(p, gram);
}
