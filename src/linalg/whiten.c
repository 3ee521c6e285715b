#include "linalg/whiten.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_ROUNDS = 8 };
/* A pivot below this share of its diagonal has lost half its digits, and waits a round. */
static const double WEAK_PIVOT = 1e-8;
/* A pivot is off by epsilon times the square of the terms that cancel in it. Beyond this many times
 * its size it may be nothing but that error, and the next round measures it again. */
static const double MOST_CANCELLATION = 1e6;

typedef struct {
  tl_context *context;
  int p;
  double strictness;
  double *transform; /* p x p */
  double *gram;      /* of X times the transform */
  double *norm;      /* of the columns of X */
  double *scale;     /* the first transform's diagonal */
  bool is_diagonal;
  tl_whitening result;
} state;

static double *entry(double *matrix, int p, int i, int j) { return matrix + tl_offset(p, j) + i; }

static void form_gram(state *s, const tl_matrix *x, const double *weight) {
  const tl_mark mark = tl_mark_now(s->context);
  double **columns = tl_columns_new(s->context, x->n, x->p);
  const tl_matrix white = tl_matrix_of(columns, x->n, x->p);
  tl_matrix_product(s->context, x, &s->result.transform, columns);
  tl_matrix_gram(s->context, &white, weight, s->gram);
  tl_release(s->context, mark);
}

/* Starts from the identity, scaled where a column's squares leave the range of doubles. */
static bool start(state *s, const tl_matrix *x, const double *weight) {
  const int p = s->p;
  bool rescaled = false;
  tl_matrix_gram(s->context, x, weight, s->gram);
  for (int j = 0; j < p; j++) {
    const double square = *entry(s->gram, p, j, j);
    double largest = 0;
    if (!(square < TL_SAFE_SQUARE && square > 1 / TL_SAFE_SQUARE)) {
      if (!tl_vector_is_finite(x->column[j], x->n)) return false;
      for (int i = 0; i < x->n; i++) largest = fmax(largest, fabs(x->column[j][i]));
    }
    rescaled |= largest >= DBL_MIN;
    *entry(s->transform, p, j, j) = s->scale[j] = largest >= DBL_MIN ? 1 / largest : 1;
  }
  if (rescaled) form_gram(s, x, weight);
  for (int j = 0; j < p; j++) {
    s->norm[j] = sqrt(*entry(s->gram, p, j, j)) / *entry(s->transform, p, j, j);
    s->result.aliased[j] = s->norm[j] == 0;
  }
  return tl_vector_is_finite(s->norm, p);
}

static double magnitude(const state *s, int j) {
  double sum = 0;
  for (int k = s->is_diagonal ? j : 0; k <= j; k++)
    sum += fabs(*entry(s->transform, s->p, k, j)) * s->norm[k];
  return sum;
}

static bool is_negligible(const state *s, int j, double remainder) {
  const double own = fabs(*entry(s->transform, s->p, j, j)) * s->norm[j];
  return remainder <= s->strictness * tl_alias_remainder(own, magnitude(s, j));
}

/* Factors the Gram matrix of the columns not aliased. False if that reveals another alias. */
static bool factor_unaliased(state *s, double *factor) {
  const int p = s->p;
  bool *aliased = s->result.aliased;
  memcpy(factor, s->gram, tl_offset(p, p) * sizeof *factor);
  for (int j = 0; j < p; j++) {
    aliased[j] = aliased[j] || is_negligible(s, j, sqrt(*entry(s->gram, p, j, j)));
    if (aliased[j]) *entry(factor, p, j, j) = 0;
  }
  tl_cholesky_factor(s->context, p, WEAK_PIVOT, factor);
  for (int j = 0; j < p; j++) {
    const double pivot = *entry(factor, p, j, j);
    if (pivot > 0 && is_negligible(s, j, pivot)) {
      aliased[j] = true;
      return false;
    }
  }
  return true;
}

/* Column j of the factor's inverse, from the columns before it. Those are upper triangular, so the
 * lower half of the rows needs only the later half of them. */
static void invert_column(const state *s, const tl_matrix *inverse, const double *own, int j,
                          double *out) {
  const tl_dense_kernels *dense = tl_dense(s->context);
  const int half = j < 4 * TL_MAX_LANES ? 0 : tl_padded(j / 2);
  const double scale = -1 / own[j];
  if (half > 0)
    dense->combine(&(tl_matrix){j, j, inverse->column}, (tl_range){0, half}, scale, own, NULL, out);
  dense->combine(&(tl_matrix){j, j - half, inverse->column + half}, (tl_range){half, j - half},
                 scale, own + half, NULL, out + half);
  out[j] = -scale;
}

/* The combination that takes the earlier columns out of column j, whose pivot was left out. */
static void project_out(const state *s, const double *factor, int j, double *out) {
  const int p = s->p;
  for (int k = 0; k < j; k++) out[k] = -*entry(s->gram, p, k, j);
  tl_cholesky_forward(s->context, p, factor, out);
  memset(out + j, 0, (size_t)(p - j) * sizeof *out);
  tl_cholesky_backward(s->context, p, factor, out);
  out[j] = 1;
}

/* transform = transform * change */
static void apply_change(state *s, const tl_matrix *change) {
  const tl_dense_kernels *dense = tl_dense(s->context);
  double *column = TL_NEW(s->context, double, s->p);
  for (int j = s->p - 1; j >= 0; j--) {
    const tl_matrix leading = {j + 1, j + 1, s->result.transform.column};
    double *own = entry(s->transform, s->p, 0, j);
    if (s->is_diagonal) {
      dense->multiply_each(j + 1, s->scale, change->column[j], own);
      continue;
    }
    dense->combine(&leading, (tl_range){0, j + 1}, 1, change->column[j], NULL, column);
    memcpy(own, column, (size_t)(j + 1) * sizeof *column);
    if (j % 256 == 255) tl_poll(s->context);
  }
  s->is_diagonal = false;
}

/* Improves the transform. True if every column is now either orthonormal or aliased. */
static bool improve(state *s) {
  const int p = s->p;
  const tl_mark mark = tl_mark_now(s->context);
  double *factor = TL_NEW(s->context, double, tl_offset(p, p));
  double *change = TL_ZEROS(s->context, double, tl_offset(p, p));
  const tl_matrix inverse = tl_matrix_view(s->context, change, p, p);
  while (!factor_unaliased(s, factor)) continue;
  double *length = TL_NEW(s->context, double, p);
  bool settled = true;
  for (int j = 0; j < p; j++) {
    const double *own = entry(factor, p, 0, j);
    if (own[j] > 0)
      invert_column(s, &inverse, own, j, entry(change, p, 0, j));
    else
      project_out(s, factor, j, entry(change, p, 0, j));
    length[j] = sqrt(*entry(s->gram, p, j, j));
    double cancelled = 0;
    for (int k = 0; k <= j; k++) cancelled += fabs(*entry(change, p, k, j)) * length[k];
    settled &= s->result.aliased[j] || (own[j] > 0 && cancelled < MOST_CANCELLATION);
    if (j % 256 == 255) tl_poll(s->context);
  }
  apply_change(s, &inverse);
  tl_release(s->context, mark);
  return settled;
}

static tl_whitening whiten(tl_context *context, const tl_matrix *x, const double *weight,
                           double strictness) {
  const int p = x->p;
  state s = {.context = context,
             .p = p,
             .strictness = strictness,
             .is_diagonal = true,
             .transform = TL_ZEROS(context, double, tl_offset(p, p))};
  s.result = (tl_whitening){-1, tl_matrix_view(context, s.transform, p, p),
                            TL_ZEROS(context, bool, p), TL_ZEROS(context, double, p)};
  const tl_mark mark = tl_mark_now(context);
  s.gram = TL_NEW(context, double, tl_offset(p, p));
  s.norm = TL_NEW(context, double, 2 * p);
  s.scale = s.norm + p;
  if (start(&s, x, weight)) {
    for (int round = 1; !improve(&s) && round < MAX_ROUNDS; round++) form_gram(&s, x, weight);
    s.result.rank = 0;
    for (int j = 0; j < p; j++) {
      const double diagonal = *entry(s.transform, p, j, j);
      for (int k = 0; s.result.aliased[j] && k <= j; k++) *entry(s.transform, p, k, j) /= diagonal;
      s.result.magnitude[j] = magnitude(&s, j);
      s.result.rank += !s.result.aliased[j];
    }
  }
  tl_release(context, mark);
  return s.result;
}

tl_whitening tl_whiten(tl_context *context, const tl_matrix *x, const double *weight) {
  return whiten(context, x, weight, 1);
}

tl_whitening tl_whiten_leniently(tl_context *context, const tl_matrix *x, const double *weight) {
  return whiten(context, x, weight, 1.0 / 32);
}

void tl_whiten_rows(tl_context *context, const tl_whitening *whitening, const tl_matrix *x,
                    double *const *out) {
  tl_matrix_product(context, x, &whitening->transform, out);
  for (int j = 0; j < x->p; j++) {
    if (whitening->magnitude[j] < TL_HEAVY_CANCELLATION) continue;
    const tl_matrix leading = {x->n, j + 1, x->column};
    tl_matrix_combine_accurately(context, &leading, 1, whitening->transform.column[j], NULL,
                                 out[j]);
  }
}

void tl_whiten_gradient(const tl_context *context, const tl_whitening *whitening, const double *v,
                        double *out) {
  const tl_matrix *transform = &whitening->transform;
  memset(out, 0, (size_t)transform->p * sizeof *out);
  tl_dense(context)->accumulate(transform, (tl_range){0, transform->n}, v, out);
}

void tl_whiten_step(const tl_context *context, const tl_matrix *transform, double *v) {
  for (int j = transform->p - 1; j >= 0; j--) {
    v[j] /= transform->column[j][j];
    tl_dense(context)->add_scaled(j, -v[j], transform->column[j], v);
  }
}

void tl_unwhiten_step(const tl_context *context, const tl_whitening *whitening, const double *v,
                      const double *start, double *out) {
  const tl_matrix *transform = &whitening->transform;
  tl_dense(context)->combine(transform, (tl_range){0, transform->n}, 1, v, start, out);
}
