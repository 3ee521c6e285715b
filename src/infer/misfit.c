#include "infer/misfit.h"

#include "infer/basis.h"
#include "kernel/dense.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"

#include <math.h>

/* The rows that are in the nearer tail or on the plane. */
typedef struct {
  int count;
  int *rows;
} tail_rows;

static tail_rows find_tail(tl_context *context, const tl_equations *equations) {
  const double side = equations->tau > 0.5 ? 1 : -1;
  tail_rows tail = {0, TL_NEW(context, int, equations->design->x.n)};
  for (int i = 0; i < equations->design->x.n; i++) {
    tail.rows[tail.count] = i;
    tail.count += side * equations->residuals[i] >= 0;
  }
  return tail;
}

/* G = sum_i c_i w_i^2 z_i z_i' over those rows, the ones on the plane counting for the share t
 * that the model gives them. */
static double *tail_gram(tl_context *context, const tl_equations *equations, const tail_rows *tail,
                         const double *given) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const double t = fmin(equations->tau, 1 - equations->tau);
  double *weight = TL_NEW(context, double, tail->count);
  for (int k = 0; k < tail->count; k++) {
    const int i = tail->rows[k];
    const double share = equations->residuals[i] == 0 ? t : given ? 0 : 1;
    weight[k] = share * tl_or_one(design->mass, i) * tl_or_one(design->weights, i);
  }
  double *gram = TL_NEW(context, double, tl_offset(p, p));
  tl_basis_gram(context, &design->x, &design->basis, tail->rows, tail->count, weight, gram);
  if (given) tl_dense(context)->add_scaled(p * p, 1, given, gram);
  return gram;
}

/* sum_i c_i (w_i z_i'axis)^4 over the tail: about the variance of axis' G axis. */
static double tail_fourth(tl_context *context, const tl_white_design *design, const tail_rows *tail,
                          const double *axis) {
  const tl_mark mark = tl_mark_now(context);
  double *direction = TL_NEW(context, double, design->x.p), sum = 0;
  double *along = TL_NEW(context, double, tail->count);
  tl_matrix_combine(context, &design->basis, 1, axis, NULL, direction);
  const tl_matrix by = tl_matrix_view(context, direction, design->x.p, 1);
  tl_basis_rows(context, &design->x, &by, tail->rows, tail->count, along);
  for (int k = 0; k < tail->count; k++) {
    const double term = along[k] * tl_or_one(design->weights, tail->rows[k]);
    sum += tl_or_one(design->counts, tail->rows[k]) * term * term * term * term;
  }
  tl_release(context, mark);
  return sum;
}

/* sum_i c_i w_i^4 |z_i|^4. If the rows are only a sample, their sum would depend on which were
 * drawn; it is then the least that it can be, plus the terms of the far-out rows, which are always
 * among them. */
static double squared_leverages(const tl_white_design *design, bool sampled) {
  const double mean = design->x.p / design->size, least = sampled ? 30 * mean : 0;
  double sum = sampled ? design->x.p * mean : 0;
  for (int i = 0; i < design->x.n; i++) {
    const double leverage = tl_root_leverage(design, i) * tl_root_leverage(design, i);
    if (leverage > least) sum += tl_or_one(design->counts, i) * leverage * leverage;
  }
  return sum;
}

/* With t = min(tau, 1 - tau), the scores' covariance is t^2 I + (1 - 2 t) G. By chance G strays
 * from t I by about sqrt(t (1 - t) sum_i |z_i|^4 / p). */
double *tl_misfit_root(tl_context *context, const tl_equations *equations, double threshold,
                       const double *given) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const double t = fmin(equations->tau, 1 - equations->tau), nominal = t * (1 - t);
  if (t == 0.5) return NULL;
  const double most = t + threshold * sqrt(nominal * squared_leverages(design, given != NULL) / p);
  const tail_rows tail = find_tail(context, equations);
  double *gram = tail_gram(context, equations, &tail, given);
  double *values = TL_NEW(context, double, p), *vectors = TL_NEW(context, double, tl_offset(p, p));
  tl_symmetric_eigen(context, p, gram, values, NULL);
  if (values[p - 1] <= most) return NULL;
  tl_symmetric_eigen(context, p, gram, values, vectors);
  for (int j = 0; j < p; j++) {
    if (values[j] <= most) {
      values[j] = 1;
      continue;
    }
    /* This variance is an estimate, with Satterthwaite's degrees of freedom. Student's 97.5% point
     * exceeds the normal one by the share 1.21 / df. */
    const double variance = t * t + (1 - 2 * t) * values[j];
    const double noise = given ? 0 : tail_fourth(context, design, &tail, vectors + tl_offset(p, j));
    const double inverse_df = noise / (2 * pow(variance / (1 - 2 * t), 2));
    values[j] = sqrt(variance / nominal) * (1 + 1.21 * inverse_df);
  }
  tl_compose_eigen(context, p, values, vectors, gram);
  return gram;
}
