#include "fit/columns.h"

#include "linalg/matrix.h"
#include "solver/subsample.h"

#include <math.h>

enum { MAX_SEARCHES = 6, WITNESSES = 4 };
static const double MARGINAL_CANCELLATION = 0.1 / TL_ALIAS_TOLERANCE;

/* Its Gram matrix should cost well under a pass over all the rows. */
static int head_size(const tl_matrix *x) {
  return tl_max(tl_min(6 * x->p, 2 * x->p + 200) + 100,
                tl_min(x->n / tl_max(x->p, 16), 200 * x->p));
}

static void whiten_head(tl_context *context, const tl_problem *problem, int count,
                        tl_columns_used *out) {
  out->head = count == problem->x.n && !out->has_rare_rows
                  ? problem->x
                  : tl_matrix_rows(context, &problem->x, out->head_rows, count);
  out->whitening = tl_whiten(context, &out->head, out->head_weight);
}

static void take_head(tl_context *context, const tl_problem *problem, int size,
                      tl_columns_used *out) {
  const tl_sample sample = tl_sample_rows(context, problem, NULL, size);
  out->head_rows = sample.rows;
  out->head_weight = sample.inflation;
  whiten_head(context, problem, sample.count, out);
}

/* Adds to the head a few of the rows that `image`, X times a null direction, does not vanish on. */
static int add_witnesses(const tl_problem *problem, const double *image, double tolerance,
                         tl_columns_used *out, int count) {
  int found = 0, first = count;
  for (int i = 0; i < problem->x.n; i++) {
    if (fabs(image[i]) <= tolerance || !tl_row_is_present(&problem->slopes, i)) continue;
    /* The first, and later ones at doubling gaps, so that they do not all lie together. */
    if ((found & (found - 1)) == 0) {
      const int order = found == 0 ? 0 : __builtin_ctz((unsigned)found) + 1;
      out->head_rows[first + order % WITNESSES] = i;
      count = tl_max(count, first + order % WITNESSES + 1);
    }
    found++;
  }
  for (int k = first; k < count; k++) out->head_weight[k] = (double)found / (count - first);
  return count;
}

/* What one row may leave along the null direction of column j and still count as dependent. */
static double dependence_tolerance(const tl_columns_used *out, int j) {
  double total = 0, square = 0;
  for (int k = 0; k < out->head.n; k++) {
    total += out->head_weight[k];
    square += out->head_weight[k] * out->head.column[j][k] * out->head.column[j][k];
  }
  if (!(total > 0)) return 0;
  return 8 * tl_alias_remainder(sqrt(square), out->whitening.magnitude[j]) / sqrt(total);
}

/* One pass along the head's null directions. Returns the size of the head with what it found. */
static int search_null_directions(tl_context *context, const tl_problem *problem,
                                  tl_columns_used *out) {
  const int p = problem->x.p, room = out->head.n + WITNESSES * (p - out->whitening.rank);
  int count = out->head.n;
  out->head_rows = tl_grow(context, out->head_rows, (size_t)count, (size_t)room, sizeof(int));
  out->head_weight =
      tl_grow(context, out->head_weight, (size_t)count, (size_t)room, sizeof(double));
  const tl_mark mark = tl_mark_now(context);
  double *image = TL_NEW(context, double, problem->x.n), *coef = TL_NEW(context, double, p);
  const double **columns = TL_NEW(context, const double *, p);
  for (int j = 0; j < p; j++) {
    if (!out->whitening.aliased[j]) continue;
    /* A level that the sample missed has one term, and costs one column's reading. */
    tl_matrix terms = {problem->x.n, 0, columns};
    for (int k = 0; k <= j; k++) {
      coef[terms.p] = out->whitening.transform.column[j][k];
      columns[terms.p] = problem->x.column[k];
      terms.p += coef[terms.p] != 0;
    }
    tl_matrix_combine(context, &terms, 1, coef, NULL, image);
    count = add_witnesses(problem, image, dependence_tolerance(out, j), out, count);
    tl_poll(context);
  }
  tl_release(context, mark);
  return count;
}

/* A column that barely stands apart in a sample may not do so beside the huge entries of other
 * rows. */
static bool is_marginal(const tl_whitening *whitening) {
  for (int j = 0; j < whitening->transform.p; j++)
    if (!whitening->aliased[j] && whitening->magnitude[j] > MARGINAL_CANCELLATION) return true;
  return false;
}

static void settle_rank(tl_context *context, const tl_problem *problem, tl_columns_used *out) {
  const int n = problem->x.n, size = head_size(&problem->x);
  const bool sampled = size < n / 2;
  for (int search = 0; sampled && search <= MAX_SEARCHES; search++) {
    if (search == 0) take_head(context, problem, size, out);
    const int rank = out->whitening.rank;
    if (is_marginal(&out->whitening)) break;
    if (rank == problem->x.p || rank < 0) return;
    const int count = search_null_directions(context, problem, out);
    if (count == out->head.n) return;
    out->has_rare_rows = true;
    whiten_head(context, problem, count, out);
  }
  out->head = problem->x;
  out->head_rows = NULL;
  out->head_weight = NULL;
  if (!tl_rows_are_alike(&problem->slopes)) {
    out->head_weight = TL_NEW(context, double, n);
    for (int i = 0; i < n; i++) out->head_weight[i] = tl_row_is_present(&problem->slopes, i);
  }
  out->whitening = tl_whiten(context, &out->head, out->head_weight);
}

/* The loss is constant along a null direction d, so a minimum needs pull'd = 0. */
static bool pull_is_resisted(const tl_problem *problem, const tl_whitening *whitening) {
  const int p = problem->x.p;
  for (int j = 0; problem->pull && j < p; j++) {
    double sum = 0, size = 0;
    for (int k = 0; whitening->aliased[j] && k <= j; k++) {
      sum += whitening->transform.column[j][k] * problem->pull[k];
      size += fabs(whitening->transform.column[j][k] * problem->pull[k]);
    }
    if (fabs(sum) > 1e-7 * (size + whitening->magnitude[j])) return false;
  }
  return true;
}

static tl_status drop_aliased(tl_context *context, tl_columns_used *out) {
  tl_problem *problem = &out->problem;
  int *kept = TL_NEW(context, int, problem->x.p), count = 0;
  for (int j = 0; j < problem->x.p; j++) {
    if (out->whitening.aliased[j]) {
      if (!tl_vector_is_finite(problem->x.column[j], problem->x.n)) return TL_NOT_FINITE;
      continue;
    }
    out->which[count] = out->which[j];
    kept[count++] = j;
  }
  if (!pull_is_resisted(problem, &out->whitening)) return TL_UNBOUNDED;
  problem->x = tl_matrix_columns(context, &problem->x, kept, count);
  problem->pull = tl_vector_rows(context, problem->pull, kept, count);
  out->head = tl_matrix_columns(context, &out->head, kept, count);
  out->whitening = tl_whiten(context, &out->head, out->head_weight);
  return TL_OK;
}

static tl_columns_used all_but(tl_context *context, const tl_problem *problem, const bool *barred) {
  const int p = problem->x.p;
  tl_columns_used used = {.offered = p, .which = TL_NEW(context, int, p), .problem = *problem};
  int count = 0;
  for (int j = 0; j < p; j++)
    if (!barred[j]) used.which[count++] = j;
  used.problem.x = tl_matrix_columns(context, &problem->x, used.which, count);
  used.problem.pull = tl_vector_rows(context, problem->pull, used.which, count);
  return used;
}

static bool has_full_rank(const tl_columns_used *used) {
  return used->whitening.rank == used->problem.x.p;
}

tl_status tl_find_columns(tl_context *context, const tl_problem *problem, tl_columns_used *out) {
  bool *barred = TL_ZEROS(context, bool, problem->x.p);
  for (;;) {
    *out = all_but(context, problem, barred);
    settle_rank(context, &out->problem, out);
    if (out->whitening.rank < 0) return TL_NOT_FINITE;
    tl_status status = has_full_rank(out) ? TL_OK : drop_aliased(context, out);
    if (status != TL_OK || has_full_rank(out)) return status;
    /* Without an aliased column, a later one may stand apart only by more cancellation than doubles
     * can bear. It goes too, and those that it had made aliased get another chance. */
    for (int j = 0; j < out->problem.x.p; j++) barred[out->which[j]] = out->whitening.aliased[j];
    status = drop_aliased(context, out);
    if (status != TL_OK) return status;
  }
}

void tl_spread_coef(const tl_columns_used *used, const double *coef, double *all) {
  for (int j = used->offered - 1, k = used->problem.x.p - 1; j >= 0; j--)
    all[j] = k >= 0 && used->which[k] == j ? coef[k--] : NAN;
}

tl_status tl_why_unsolvable(const tl_problem *problem) {
  bool finite = tl_vector_is_finite(problem->y, problem->x.n);
  for (int j = 0; j < problem->x.p; j++)
    finite = finite && tl_vector_is_finite(problem->x.column[j], problem->x.n);
  return finite ? TL_RANK_DEFICIENT : TL_NOT_FINITE;
}
