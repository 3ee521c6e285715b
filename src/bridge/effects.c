/* RIF regressions, counterfactual distributions and mixtures of regressions. */
#include "base/threads.h"
#include "bridge/bridge.h"
#include "linalg/matrix.h"
#include "model/logit.h"
#include "model/mixture.h"
#include "model/pooled.h"
#include "model/rif.h"

#include <string.h>

static tl_quantile_kernel r_kernel(SEXP kernel) {
  return (tl_quantile_kernel){.tau = r_number(kernel, "tau"),
                              .quantile = r_number(kernel, "quantile"),
                              .ties = r_number(kernel, "ties"),
                              .centre = r_number(kernel, "centre"),
                              .bandwidth = r_number(kernel, "bandwidth"),
                              .atom = r_doubles(kernel, "atom", 1)[0],
                              .smoothed = r_flag(kernel, "smoothed")};
}

static tl_rif_problem r_rif_problem(tl_context *context, SEXP args) {
  const tl_matrix z = r_matrix(context, args, "z");
  const int count = r_length(args, "kernels");
  tl_quantile_kernel *kernels = TL_NEW(context, tl_quantile_kernel, count);
  for (int k = 0; k < count; k++) kernels[k] = r_kernel(VECTOR_ELT(r_field(args, "kernels"), k));
  return (tl_rif_problem){z, r_doubles(args, "y", z.n), kernels, count};
}

static SEXP rif_scores(tl_context *context, SEXP args) {
  const tl_quantile_kernel kernel = r_kernel(r_field(args, "kernel"));
  const int n = r_length(args, "y");
  SEXP result = R_RESULT(context, "scores");
  tl_rif_scores(context, &kernel, n, r_doubles(args, "y", n),
                r_new_doubles(result, "scores", n, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_rif_scores(SEXP args, SEXP runtime) { return r_with_context(rif_scores, args, runtime); }

static SEXP rif_sums(tl_context *context, SEXP args) {
  const tl_rif_problem problem = r_rif_problem(context, args);
  SEXP result = R_RESULT(context, "sums");
  tl_rif_sums(context, &problem, r_doubles(args, "weights", problem.z.n),
              r_new_doubles(result, "sums", 2 * problem.z.p + 2, problem.count));
  return r_finish(result, TL_OK);
}

SEXP ffi_rif_sums(SEXP args, SEXP runtime) { return r_with_context(rif_sums, args, runtime); }

static SEXP rif_terms(tl_context *context, SEXP args) {
  const tl_rif_problem problem = r_rif_problem(context, args);
  const int n = problem.z.n, size = problem.z.p + 2;
  const tl_rif_fit fit = {.response = r_optional_doubles(args, "response", n),
                          .coef = r_doubles(args, "coefficients", problem.z.p),
                          .leverage = r_doubles(args, "leverage", n),
                          .shift = r_number(args, "shift"),
                          .density = r_number(args, "density")};
  const double *weight = r_optional_doubles(args, "weights", n);
  SEXP result = R_RESULT(context, "value");
  if (weight)
    tl_rif_gram(context, &problem, &fit, weight, r_new_doubles(result, "value", size, size));
  else
    tl_rif_terms(context, &problem, &fit, r_new_doubles(result, "value", n, size));
  return r_finish(result, TL_OK);
}

SEXP ffi_rif_terms(SEXP args, SEXP runtime) { return r_with_context(rif_terms, args, runtime); }

static SEXP sum_products(tl_context *context, SEXP args) {
  const int count = r_length(args, "products");
  if (count == 0) Rf_error("internal error in tauline: no products to sum");
  tl_scaled_product *products = TL_NEW(context, tl_scaled_product, count);
  for (int k = 0; k < count; k++) {
    SEXP product = VECTOR_ELT(r_field(args, "products"), k);
    const tl_matrix x = r_matrix(context, product, "x"), by = r_matrix(context, product, "by");
    products[k] = (tl_scaled_product){r_doubles(product, "scale", x.n), x, by};
    if (by.n != x.p || x.n != products->x.n || by.p != products->by.p)
      Rf_error("internal error in tauline: the products differ in shape");
  }
  SEXP result = R_RESULT(context, "sum");
  tl_sum_products(context, products, count,
                  r_new_doubles(result, "sum", products->x.n, products->by.p));
  return r_finish(result, TL_OK);
}

SEXP ffi_sum_products(SEXP args, SEXP runtime) {
  return r_with_context(sum_products, args, runtime);
}

static SEXP logit_point(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const tl_logit_problem problem = {x, r_doubles(args, "sign", x.n),
                                    r_doubles(args, "weights", x.n)};
  SEXP result = R_RESULT(context, "odds", "curvature", "sums");
  tl_logit_point(context, &problem, r_doubles(args, "logit", x.p),
                 r_new_doubles(result, "odds", x.n, R_VECTOR),
                 r_new_doubles(result, "curvature", x.n, R_VECTOR),
                 r_new_doubles(result, "sums", x.p + 1, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_logit_point(SEXP args, SEXP runtime) { return r_with_context(logit_point, args, runtime); }

static tl_pooled r_pooled(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int count = r_length(args, "levels");
  const double *planes = r_doubles(args, "planes", (R_xlen_t)x.p * count);
  return (tl_pooled){x, tl_matrix_view(context, planes, x.p, count),
                     r_doubles(args, "levels", count)};
}

static SEXP pooled_ranks(tl_context *context, SEXP args) {
  const tl_pooled model = r_pooled(context, args);
  SEXP result = R_RESULT(context, "ranks");
  tl_pooled_ranks(context, &model, r_doubles(args, "y", model.x.n),
                  r_new_doubles(result, "ranks", model.x.n, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_pooled_ranks(SEXP args, SEXP runtime) {
  return r_with_context(pooled_ranks, args, runtime);
}

static SEXP pooled_shares(tl_context *context, SEXP args) {
  const tl_pooled model = r_pooled(context, args);
  const int count = r_length(args, "points");
  SEXP result = R_RESULT(context, "shares");
  tl_pooled_shares(context, &model, r_doubles(args, "weights", model.x.n),
                   r_doubles(args, "points", count), count,
                   r_new_doubles(result, "shares", count, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_pooled_shares(SEXP args, SEXP runtime) {
  return r_with_context(pooled_shares, args, runtime);
}

/* A run for each column of weights, all from one start. The memberships are the first run's. */
typedef struct {
  tl_mixture_problem problem;
  const double *start;
  double *coef, *memberships, *log_likelihood, *change;
  int *state;
} mixture_runs;

static tl_status run_mixture(tl_context *worker, void *data, int index) {
  const mixture_runs *runs = data;
  tl_mixture_problem problem = runs->problem;
  const size_t cells = tl_offset(problem.x.n, problem.components);
  problem.weight += tl_offset(problem.x.n, index);
  tl_mixture_fit fit = {.memberships =
                            index == 0 ? runs->memberships : TL_NEW(worker, double, cells),
                        .coef = runs->coef + tl_offset(problem.x.p * problem.components, index),
                        .state = runs->state + tl_offset(problem.components, index)};
  memcpy(fit.memberships, runs->start, cells * sizeof(double));
  const tl_status status = tl_mixture_solve(worker, &problem, &fit);
  runs->log_likelihood[index] = fit.log_likelihood;
  runs->change[index] = fit.change;
  return status;
}

static SEXP regression_mixture(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int components = r_integer(args, "components"), count = r_integer(args, "count");
  const tl_mixture_problem problem = {.x = x,
                                      .y = r_doubles(args, "y", x.n),
                                      .weight = r_doubles(args, "weights", (R_xlen_t)x.n * count),
                                      .repeats = r_optional_doubles(args, "repeats", x.n),
                                      .tau = r_number(args, "tau"),
                                      .components = components,
                                      .max_steps = r_integer(args, "max_steps"),
                                      .smoothing = r_number(args, "smoothing"),
                                      .tolerance = r_number(args, "tolerance"),
                                      .least_scale = r_number(args, "least_scale")};
  SEXP result =
      R_RESULT(context, "coefficients", "memberships", "log_likelihood", "change", "state");
  mixture_runs runs = {problem,
                       r_doubles(args, "start", (R_xlen_t)x.n * components),
                       r_new_doubles(result, "coefficients", (R_xlen_t)x.p * components, count),
                       r_new_doubles(result, "memberships", x.n, components),
                       r_new_doubles(result, "log_likelihood", count, R_VECTOR),
                       r_new_doubles(result, "change", count, R_VECTOR),
                       r_new_integers(result, "state", components, count)};
  const double work = 1e3 * count * components * x.n * x.p;
  return r_finish(result, tl_parallel_steps(context, count, work, run_mixture, &runs));
}

SEXP ffi_regression_mixture(SEXP args, SEXP runtime) {
  return r_with_context(regression_mixture, args, runtime);
}
