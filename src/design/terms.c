#include "design/terms.h"

#include "base/threads.h"
#include "kernel/dense.h"

#include <string.h>

enum { CHUNK_ROWS = 2048 };

/* Writing a fresh entry costs about this many multiply-adds. */
static const double WRITE_COST = 4;

int tl_term_width(const tl_term *term) {
  int width = 1;
  for (int k = 0; k < term->count; k++) width *= term->variables[k].values.p;
  return width;
}

typedef struct {
  const tl_term *term;
  int position; /* among the term's columns */
} column_source;

typedef struct {
  int n;
  double missing;
  const column_source *sources;
  double *const *out;
} expansion;

static void read_variable(const tl_variable *variable, int j, tl_range rows, double missing,
                          double *out) {
  const double *values = variable->values.column[j];
  if (!variable->codes) {
    memcpy(out, values + rows.from, (size_t)rows.count * sizeof *out);
    return;
  }
  const int *codes = variable->codes + rows.from;
  const unsigned levels = (unsigned)variable->values.n;
  for (int i = 0; i < rows.count; i++) {
    const unsigned level = (unsigned)codes[i] - 1u;
    out[i] = level < levels ? values[level] : missing;
  }
}

static void fill_rows(tl_context *context, column_source source, tl_range rows, double missing,
                      double *out) {
  if (source.term->count == 0)
    for (int i = 0; i < rows.count; i++) out[i] = 1;
  double factor[CHUNK_ROWS];
  for (int k = 0, position = source.position; k < source.term->count; k++) {
    const tl_variable *variable = &source.term->variables[k];
    read_variable(variable, position % variable->values.p, rows, missing, k == 0 ? out : factor);
    if (k > 0) tl_dense(context)->multiply_each(rows.count, out, factor, out);
    position /= variable->values.p;
  }
}

static tl_status fill_column(tl_context *worker, void *data, int j) {
  const expansion *job = data;
  for (int chunk = 0; chunk < tl_block_count(job->n, CHUNK_ROWS); chunk++) {
    const tl_range rows = tl_block(job->n, CHUNK_ROWS, chunk);
    fill_rows(worker, job->sources[j], rows, job->missing, job->out[j] + rows.from);
  }
  return TL_OK;
}

void tl_terms_expand(tl_context *context, const tl_term *terms, int count, int n, double missing,
                     double *const *out) {
  int p = 0;
  for (int k = 0; k < count; k++) p += tl_term_width(&terms[k]);
  column_source *sources = TL_NEW(context, column_source, p);
  for (int k = 0, j = 0; k < count; k++)
    for (int position = 0; position < tl_term_width(&terms[k]); position++)
      sources[j++] = (column_source){&terms[k], position};
  expansion job = {n, missing, sources, out};
  tl_parallel_for(context, p, WRITE_COST * n * p, fill_column, &job);
}

typedef struct {
  const tl_matrix *x;
  double *out;
} squaring;

static tl_status square_column(tl_context *worker, void *data, int j) {
  const squaring *job = data;
  job->out[j] = tl_dense(worker)->dot(job->x->n, job->x->column[j], job->x->column[j]);
  return TL_OK;
}

void tl_column_squares(tl_context *context, const tl_matrix *x, double *out) {
  squaring job = {x, out};
  tl_parallel_for(context, x->p, (double)x->n * x->p, square_column, &job);
}
