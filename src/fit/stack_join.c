#include "fit/stack_join.h"

#include "fit/sparse.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

/* The simplex is the quicker up to this many columns, and rows times columns squared. */
static const double QUICK_WIDTH = 160, QUICK_WORK = 3e8;
/* It takes over from a sparse solve that fails up to this many columns, and entries. */
static const double LARGEST_WIDTH = 2500, LARGEST_SIZE = 5e7;

static int checked_count(tl_context *context, double count) {
  if (count > INT32_MAX / 2) tl_escape(context, TL_NO_MEMORY);
  return (int)count;
}

/* All but the columns. */
static tl_problem join_rows(tl_context *context, const tl_pieces *pieces) {
  double rows = 0;
  for (int k = 0; k < pieces->count; k++) rows += pieces->piece[k].rows.x.n;
  const int n = checked_count(context, rows);
  double **columns = tl_columns_new(context, n, 3);
  double *y = columns[0], *lo = columns[1], *hi = columns[2];
  for (int k = 0, at = 0; k < pieces->count; k++) {
    const tl_problem *part = &pieces->piece[k].rows;
    for (int i = 0; i < part->x.n; i++, at++) {
      y[at] = part->y[i];
      lo[at] = tl_slope_lo(&part->slopes, i);
      hi[at] = tl_slope_hi(&part->slopes, i);
    }
  }
  return (tl_problem){{n, 0, NULL}, y, {.row_lo = lo, .row_hi = hi}, NULL};
}

static tl_status solve_dense(tl_context *context, const tl_pieces *pieces, tl_problem joined,
                             const tl_hint *hint, tl_solution *out) {
  const int n = joined.x.n, width = pieces->width;
  double **columns = tl_columns_new(context, n, width), *pull = TL_ZEROS(context, double, width);
  for (int j = 0; j < width; j++) memset(columns[j], 0, (size_t)n * sizeof(double));
  for (int k = 0, at = 0; k < pieces->count; at += pieces->piece[k++].rows.x.n) {
    const tl_piece *piece = &pieces->piece[k];
    const tl_matrix *x = &piece->rows.x;
    for (int j = 0, own = piece->first; j < x->p; j++, own++) {
      memcpy(columns[piece->difference ? own + x->p : own] + at, x->column[j],
             (size_t)x->n * sizeof(double));
      for (int i = 0; piece->difference && i < x->n; i++) columns[own][at + i] = -x->column[j][i];
      if (piece->rows.pull) pull[own] += piece->rows.pull[j];
    }
  }
  joined.x = tl_matrix_of(columns, n, width);
  joined.pull = pull;
  out->basis = TL_NEW(context, int, width);
  return tl_fit(context, &joined, TL_METHOD_SCREEN, hint, out);
}

/* White, because the sparse solver squares the condition of the columns. */
static tl_entries white_entries(tl_context *context, const tl_pieces *pieces, int n) {
  const int p = pieces->sparse->whitening.transform.p;
  double total = 0;
  for (int k = 0; k < pieces->count; k++)
    total += (1.0 + pieces->piece[k].difference) * pieces->piece[k].rows.x.n * p;
  const int count = checked_count(context, total);
  int *row = TL_NEW(context, int, count), *column = TL_NEW(context, int, count);
  double *value = TL_NEW(context, double, count);
  for (int k = 0, at = 0, entry = 0; k < pieces->count; at += pieces->piece[k++].rows.x.n) {
    const tl_piece *piece = &pieces->piece[k];
    const tl_mark mark = tl_mark_now(context);
    double **white = tl_columns_new(context, piece->rows.x.n, p);
    tl_whiten_rows(context, &pieces->sparse->whitening, &piece->rows.x, white);
    for (int j = 0; j < (piece->difference ? 2 * p : p); j++) {
      const double sign = piece->difference && j < p ? -1 : 1, *from = white[j % p];
      for (int i = 0; i < piece->rows.x.n; i++, entry++) {
        row[entry] = at + i;
        column[entry] = piece->first + j;
        value[entry] = sign * from[i];
      }
    }
    tl_release(context, mark);
  }
  return (tl_entries){n, pieces->width, count, row, column, value};
}

static tl_status solve_sparse(tl_context *context, const tl_pieces *pieces, tl_problem joined,
                              tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_whitening *whitening = &pieces->sparse->whitening;
  const tl_sparse_problem sparse = {.z = white_entries(context, pieces, joined.x.n),
                                    .problem = joined,
                                    .count = 1,
                                    .library = pieces->sparse->library};
  tl_solution white = {.coef = TL_NEW(context, double, pieces->width),
                       .residuals = out->residuals,
                       .dual = TL_NEW(context, double, joined.x.n)};
  int rank;
  const tl_status status = tl_fit_sparse(context, &sparse, &white, &rank);
  for (int j = 0; status == TL_OK && j < pieces->width; j++)
    if (isnan(white.coef[j])) white.coef[j] = 0;
  for (int j = 0; status == TL_OK && j < pieces->width; j += whitening->transform.p)
    tl_unwhiten_step(context, whitening, white.coef + j, NULL, out->coef + j);
  out->loss = white.loss;
  out->iterations = white.iterations;
  tl_release(context, mark);
  return status;
}

tl_status tl_solve_pieces(tl_context *context, const tl_pieces *pieces, const tl_hint *hint,
                          int wanted, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_problem joined = join_rows(context, pieces);
  const double width = pieces->width, size = width * joined.x.n;
  const bool sparse = pieces->sparse && (width > QUICK_WIDTH || size * width > QUICK_WORK);
  tl_solution whole = {.coef = out->coef, .residuals = TL_NEW(context, double, joined.x.n)};
  tl_status status = sparse ? solve_sparse(context, pieces, joined, &whole) : TL_OK;
  if (!sparse || (status != TL_OK && width <= LARGEST_WIDTH && size <= LARGEST_SIZE))
    status = solve_dense(context, pieces, joined, hint, &whole);
  if (status == TL_OK && out->residuals)
    memcpy(out->residuals, whole.residuals, (size_t)wanted * sizeof(double));
  out->loss = whole.loss;
  out->iterations += whole.iterations;
  tl_release(context, mark);
  return status;
}
