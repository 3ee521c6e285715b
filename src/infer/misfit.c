#include "infer/misfit.h"

#include "infer/basis.h"
#include "kernel/dense.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"

#include <math.h>

/* A share of a standard error that is not worth a pass over the rows. */
static const double NEGLIGIBLE = 1e-3;

/* G = sum_i c_i w_i^2 z_i z_i' over the nearer tail, the rows on the plane counting for the share t
 * that the model gives them. */
static double *tail_gram(tl_context *context, const tl_equations *equations, const tl_scan *scan,
                         const double *strictly) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const double t = fmin(equations->tau, 1 - equations->tau);
  double *gram = TL_NEW(context, double, tl_offset(p, p));
  double *weight = TL_NEW(context, double, scan->zero_count);
  for (int k = 0; k < scan->zero_count; k++)
    weight[k] = t * tl_squared_weight(design, scan->zeros[k]);
  tl_basis_gram(context, &design->x, &design->basis, scan->zeros, scan->zero_count, weight, gram);
  tl_dense(context)->add_scaled(p * p, 1, strictly, gram);
  return gram;
}

typedef struct {
  const tl_equations *equations;
  tl_matrix directions; /* in the coordinates of x */
} projection;

static void add_fourth_powers(tl_context *worker, const void *data, tl_range rows, double *sum) {
  const projection *job = data;
  const tl_white_design *design = job->equations->design;
  int list[TL_BLOCK_ROWS], count = tl_list_tail(worker, job->equations, rows, list);
  for (int i = rows.from; i < rows.from + rows.count; i++)
    if (job->equations->residuals[i] == 0) list[count++] = i;
  double **along = tl_columns_new(worker, count, job->directions.p);
  tl_basis_block(worker, &design->x, &job->directions, list, count, along);
  for (int j = 0; j < job->directions.p; j++) {
    double total = 0;
    for (int k = 0; k < count; k++) {
      const double term = along[j][k] * tl_or_one(design->weights, list[k]);
      total += tl_or_one(design->counts, list[k]) * (term * term) * (term * term);
    }
    sum[j] += total;
  }
}

/* Adds sum_i c_i (w_i z_i'axis)^4 over the tail and the plane, for each of the `axes`: about the
 * variance of axis' G axis. */
static void add_tail_noise(tl_context *context, const tl_equations *equations,
                           const tl_matrix *axes, double *noise) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  double **directions = tl_columns_new(context, p, axes->p);
  tl_matrix_product(context, &design->basis, axes, directions);
  const projection job = {equations, tl_matrix_of(directions, p, axes->p)};
  tl_run_pass(context,
              &(tl_pass){add_fourth_powers, &job, design->x.n, TL_BLOCK_ROWS,
                         p * (1 + 0.1 * axes->p), (size_t)axes->p},
              noise);
}

/* sum_i c_i w_i^4 |z_i|^4. If the rows are only a sample, their sum would depend on which were
 * drawn; it is then the least that it can be, plus the terms of the far-out rows, which are always
 * among them. */
static double squared_leverages(const tl_white_design *design, const tl_scan *scan, bool sampled) {
  const double least = design->x.p * (design->x.p / design->size);
  return sampled ? least + scan->leverages.sums.far_squares : scan->leverages.sums.squares;
}

/* With t = min(tau, 1 - tau), the scores' covariance is t^2 I + (1 - 2 t) G. By chance G strays
 * from t I by about sqrt(t (1 - t) sum_i |z_i|^4 / p). */
double *tl_misfit_root(tl_context *context, const tl_equations *equations, const tl_scan *scan,
                       tl_tail tail, double threshold) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const double t = fmin(equations->tau, 1 - equations->tau), nominal = t * (1 - t);
  const double most =
      t + threshold * sqrt(nominal * squared_leverages(design, scan, tail.sampled) / p);
  double *gram = tail_gram(context, equations, scan, tail.gram);
  double *values = TL_NEW(context, double, p), *vectors = TL_NEW(context, double, tl_offset(p, p));
  tl_symmetric_eigen(context, p, gram, values, NULL);
  if (values[p - 1] <= most) return NULL;
  tl_symmetric_eigen(context, p, gram, values, vectors);
  int usual = 0;
  while (usual < p && values[usual] <= most) values[usual++] = 1;
  const tl_matrix axes = tl_matrix_view(context, vectors + tl_offset(p, usual), p, p - usual);
  double *noise = TL_ZEROS(context, double, p);
  /* No noise exceeds the largest leverage, and the variances below exceed `nominal`. */
  const bool is_noisy =
      1.21 * scan->leverages.sums.largest / (2 * pow(nominal / (1 - 2 * t), 2)) > NEGLIGIBLE;
  if (is_noisy && !tail.sampled) add_tail_noise(context, equations, &axes, noise + usual);
  for (int j = usual; j < p; j++) {
    /* This variance is an estimate, with Satterthwaite's degrees of freedom. Student's 97.5% point
     * exceeds the normal one by the share 1.21 / df. */
    const double variance = t * t + (1 - 2 * t) * values[j];
    const double inverse_df = noise[j] / (2 * pow(variance / (1 - 2 * t), 2));
    values[j] = sqrt(variance / nominal) * (1 + 1.21 * inverse_df);
  }
  tl_compose_eigen(context, p, values, vectors, gram);
  return gram;
}
