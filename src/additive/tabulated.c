#include "additive/tabulated.h"

#include <string.h>

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/pass.h"

typedef struct {
  const tl_tabulated *x;
  const double *in;
  double *out;
} basis_job;

/* A pass works with one number for each node of a term, or for each column if it has no nodes. */
static int term_slots(const tl_tabulated_term *term) {
  return term->width > 0 ? term->table.n : term->table.p;
}

static size_t all_slots(const tl_tabulated *x) {
  size_t slots = 0;
  for (int t = 0; t < x->count; t++) slots += (size_t)term_slots(&x->term[t]);
  return slots;
}

static double row_work(const tl_tabulated *x) {
  double work = 0;
  for (int t = 0; t < x->count; t++)
    work += x->term[t].width > 0 ? 4 * x->term[t].width : x->term[t].table.p;
  return work;
}

static void product_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  (void)sum;
  const basis_job *job = data;
  const double *slot = job->in;
  double *out = job->out + rows.from;
  memset(out, 0, (size_t)rows.count * sizeof *out);
  for (int t = 0; t < job->x->count; slot += term_slots(&job->x->term[t++])) {
    const tl_tabulated_term *term = &job->x->term[t];
    if (term->width == 0) tl_dense(worker)->combine(&term->table, rows, 1, slot, out, out);
    for (int w = 0; w < term->width; w++) {
      const size_t at = tl_offset(job->x->n, w) + (size_t)rows.from;
      const int *node = term->node + at;
      const double *share = term->share + at;
      for (int i = 0; i < rows.count; i++) out[i] += share[i] * slot[node[i]];
    }
  }
}

void tl_tabulated_product(tl_context *context, const tl_tabulated *x, const double *coef,
                          double *out) {
  const tl_mark mark = tl_mark_now(context);
  double *slots = TL_NEW(context, double, all_slots(x)), *slot = slots;
  for (int t = 0; t < x->count; t++) {
    const tl_tabulated_term *term = &x->term[t];
    if (term->width > 0)
      tl_matrix_combine(context, &term->table, 1, coef, NULL, slot);
    else
      memcpy(slot, coef, (size_t)term->table.p * sizeof *slot);
    slot += term_slots(term);
    coef += term->table.p;
  }
  const basis_job job = {x, slots, out};
  tl_run_pass(context, &(tl_pass){product_step, &job, x->n, TL_BLOCK_ROWS, row_work(x), 0}, NULL);
  tl_release(context, mark);
}

static void sums_step(tl_context *worker, const void *data, tl_range rows, double *slot) {
  const basis_job *job = data;
  const double *v = job->in + rows.from;
  for (int t = 0; t < job->x->count; slot += term_slots(&job->x->term[t++])) {
    const tl_tabulated_term *term = &job->x->term[t];
    if (term->width == 0) tl_dense(worker)->accumulate(&term->table, rows, v, slot);
    for (int w = 0; w < term->width; w++) {
      const size_t at = tl_offset(job->x->n, w) + (size_t)rows.from;
      const int *node = term->node + at;
      const double *share = term->share + at;
      for (int i = 0; i < rows.count; i++) slot[node[i]] += share[i] * v[i];
    }
  }
}

void tl_tabulated_sums(tl_context *context, const tl_tabulated *x, const double *v, double *out) {
  const tl_mark mark = tl_mark_now(context);
  const basis_job job = {x, v, NULL};
  const tl_pass pass = {sums_step, &job, x->n, TL_BLOCK_ROWS, row_work(x), all_slots(x)};
  double *slot = TL_ZEROS(context, double, pass.sum_length);
  tl_run_pass(context, &pass, slot);
  memset(out, 0, (size_t)x->p * sizeof *out);
  for (int t = 0; t < x->count; t++) {
    const tl_tabulated_term *term = &x->term[t];
    if (term->width > 0)
      tl_matrix_accumulate(context, &term->table, slot, out);
    else
      memcpy(out, slot, (size_t)term->table.p * sizeof *out);
    slot += term_slots(term);
    out += term->table.p;
  }
  tl_release(context, mark);
}

/* Writes out the term's columns at `count` rows, at most a block of them. */
static void expand_term(const tl_context *context, const tl_tabulated_term *term, int n,
                        const int *rows, int count, double *const *columns) {
  if (term->width == 0) tl_dense(context)->gather(&term->table, rows, count, columns, 0);
  for (int w = 0; w < term->width; w++) {
    int node[TL_BLOCK_ROWS];
    double share[TL_BLOCK_ROWS];
    for (int i = 0; i < count; i++) {
      node[i] = term->node[tl_offset(n, w) + (size_t)rows[i]];
      share[i] = term->share[tl_offset(n, w) + (size_t)rows[i]];
    }
    for (int j = 0; j < term->table.p; j++) {
      const double *from = term->table.column[j];
      double *to = columns[j];
      if (w == 0)
        for (int i = 0; i < count; i++) to[i] = share[i] * from[node[i]];
      else
        for (int i = 0; i < count; i++) to[i] += share[i] * from[node[i]];
    }
  }
}

static void gram_step(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const basis_job *job = data;
  const tl_tabulated *x = job->x;
  double **columns = tl_columns_new(worker, TL_BLOCK_ROWS, x->p);
  for (int i = rows.from, end = rows.from + rows.count; i < end;) {
    int chosen[TL_BLOCK_ROWS] = {0}, count = 0;
    double weight[TL_BLOCK_ROWS];
    for (; i < end && count < TL_BLOCK_ROWS; i++) {
      chosen[count] = i;
      weight[count] = job->in[i];
      count += job->in[i] != 0;
    }
    for (int t = 0, j = 0; t < x->count; j += x->term[t++].table.p)
      expand_term(worker, &x->term[t], x->n, chosen, count, columns + j);
    const tl_matrix block = tl_matrix_of(columns, count, x->p);
    if (count > 0) tl_dense(worker)->gram(&block, (tl_range){0, count}, weight, sum);
  }
}

void tl_tabulated_gram(tl_context *context, const tl_tabulated *x, const double *weight,
                       double *gram) {
  const basis_job job = {x, weight, NULL};
  const size_t size = tl_offset(x->p, x->p);
  const tl_pass pass = {gram_step, &job, x->n, 8 * TL_BLOCK_ROWS, x->p + (double)size / 32, size};
  memset(gram, 0, size * sizeof *gram);
  tl_run_pass(context, &pass, gram);
  tl_mirror_upper(x->p, gram);
}
