#include "driver/leverage.h"

#include "base/random.h"
#include "base/threads.h"
#include "kernel/dense.h"
#include "kernel/screen.h"
#include "linalg/matrix.h"

#include <math.h>

/* A triangle of twice as many columns costs the same as the projections. */
enum { PROJECTIONS = 8, TILE_ROWS = 240 };

static double rows_present(const tl_columns_used *used) {
  double total = used->head_weight ? 0 : used->head.n;
  for (int k = 0; used->head_weight && k < used->head.n; k++) total += used->head_weight[k];
  return total;
}

/* Columns M for which |x'M| is the spread of row x. */
static tl_matrix measuring_columns(tl_context *context, const tl_columns_used *used, bool exact) {
  const int p = used->head.p, count = exact ? p : PROJECTIONS;
  const double scale = sqrt(rows_present(used) / p / (exact ? 1 : count));
  double **columns = tl_columns_new(context, p, count), *mix = TL_NEW(context, double, p);
  tl_random random = {0};
  for (int k = 0; k < count; k++) {
    const double *source = used->whitening.transform.column[k];
    for (int j = 0; j < p; j++) {
      if (exact)
        columns[k][j] = scale * source[j];
      else
        mix[j] = tl_random_bits(&random) & 1 ? scale : -scale;
    }
    if (!exact) tl_unwhiten_step(context, &used->whitening, mix, NULL, columns[k]);
  }
  return tl_matrix_of(columns, p, count);
}

typedef struct {
  const tl_matrix *x;
  tl_matrix by;
  int slice_rows;
  double *spread;
} measuring;

static tl_status measure_slice(tl_context *worker, void *data, int index) {
  const measuring *job = data;
  const tl_range slice = tl_block(job->x->n, job->slice_rows, index);
  double **tile = tl_columns_new(worker, TILE_ROWS, job->by.p);
  for (int k = 0; k < tl_block_count(slice.count, TILE_ROWS); k++) {
    tl_range rows = tl_block(slice.count, TILE_ROWS, k);
    rows.from += slice.from;
    const tl_matrix image = tl_matrix_of(tile, rows.count, job->by.p);
    tl_dense(worker)->product(job->x, rows, &job->by, tile);
    tl_screen(worker)->row_lengths(&image, job->spread + rows.from);
  }
  return TL_OK;
}

static double *measure(tl_context *context, const tl_columns_used *used, const tl_matrix *x,
                       bool exact) {
  measuring job = {.x = x, .slice_rows = tl_slice_rows(x), .spread = TL_NEW(context, double, x->n)};
  const tl_mark mark = tl_mark_now(context);
  job.by = measuring_columns(context, used, exact);
  tl_parallel_for(context, tl_block_count(x->n, job.slice_rows), 2.0 * x->n * x->p, measure_slice,
                  &job);
  tl_release(context, mark);
  return job.spread;
}

bool tl_leverage_varies(tl_context *context, const tl_columns_used *used) {
  if (used->has_rare_rows) return true;
  const tl_mark mark = tl_mark_now(context);
  const double p = used->head.p, *spread = measure(context, used, &used->head, true);
  /* Normal rows pass this squared spread about once in 100,000. */
  const double unusual = sqrt(1.2 + 4 * sqrt(2 / p) + 10 / p);
  bool varies = false;
  for (int k = 0; k < used->head.n; k++) varies |= spread[k] > unusual;
  tl_release(context, mark);
  return varies;
}

const double *tl_row_spread(tl_context *context, const tl_columns_used *used) {
  return measure(context, used, &used->problem.x, used->head.p <= 2 * PROJECTIONS);
}
