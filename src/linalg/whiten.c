#include "linalg/whiten.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_ROUNDS = 8 };
/* A pivot below this share of its diagonal has lost half its digits, and waits for the next round.
 */
static const double DOUBTFUL_PIVOT = 1e-8;
/* Cancellation beyond this calls for accurate sums. */
static const double HEAVY_CANCELLATION = 1e3;
/* Squared norms outside this range, or its reciprocal, may have overflowed or underflowed. */
static const double SAFE_SQUARE = 1e200;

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
    if (!(square < SAFE_SQUARE && square > 1 / SAFE_SQUARE)) {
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

/* Is a remainder of column j too small to use, or no more than the rounding of its own terms? */
static bool is_negligible(const state *s, int j, double remainder) {
  const double own = fabs(*entry(s->transform, s->p, j, j)) * s->norm[j];
  return remainder <=
         s->strictness * fmax(TL_ALIAS_TOLERANCE * own, 64 * DBL_EPSILON * magnitude(s, j));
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
  tl_cholesky_factor(s->context, p, DOUBTFUL_PIVOT, factor);
  for (int j = 0; j < p; j++) {
    const double pivot = *entry(factor, p, j, j);
    if (pivot > 0 && is_negligible(s, j, pivot)) {
      aliased[j] = true;
      return false;
    }
  }
  return true;
}

/* The combination that normalises column j, or that takes the earlier ones out of it if its pivot
 * was left out. */
static void orthogonalise(const state *s, double *factor, int j, double *combination) {
  const int p = s->p;
  const bool kept = *entry(factor, p, j, j) > 0;
  if (kept) {
    combination[j] = 1;
  } else {
    for (int k = 0; k < j; k++) combination[k] = -*entry(s->gram, p, k, j);
    tl_cholesky_forward(s->context, p, factor, combination);
    memset(combination + j, 0, (size_t)(p - j) * sizeof *combination);
  }
  tl_cholesky_backward(s->context, p, factor, combination);
  if (!kept) combination[j] = 1;
}

/* Improves the transform. True if every column is now either orthonormal or aliased. */
static bool improve(state *s) {
  const int p = s->p;
  const tl_mark mark = tl_mark_now(s->context);
  double *factor = TL_NEW(s->context, double, tl_offset(p, p));
  double *combination = TL_NEW(s->context, double, p), *column = TL_NEW(s->context, double, p);
  while (!factor_unaliased(s, factor)) continue;
  bool settled = true;
  for (int j = p - 1; j >= 0; j--) {
    memset(combination, 0, (size_t)p * sizeof *combination);
    orthogonalise(s, factor, j, combination);
    const tl_matrix leading = {j + 1, j + 1, s->result.transform.column};
    if (s->is_diagonal)
      tl_dense(s->context)->multiply_each(j + 1, s->scale, combination, column);
    else
      tl_dense(s->context)->combine(&leading, (tl_range){0, j + 1}, 1, combination, NULL, column);
    memcpy(entry(s->transform, p, 0, j), column, (size_t)(j + 1) * sizeof *column);
    settled &= s->result.aliased[j] || *entry(factor, p, j, j) > 0;
    if (j % 256 == 255) tl_poll(s->context);
  }
  tl_release(s->context, mark);
  s->is_diagonal = false;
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
    if (whitening->magnitude[j] < HEAVY_CANCELLATION) continue;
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

void tl_unwhiten_step(const tl_context *context, const tl_whitening *whitening, const double *v,
                      const double *start, double *out) {
  const tl_matrix *transform = &whitening->transform;
  tl_dense(context)->combine(transform, (tl_range){0, transform->n}, 1, v, start, out);
}
