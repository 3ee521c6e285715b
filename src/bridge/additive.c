/* Additive models: products of their bases, and penalised fits. */
#include "additive/additive.h"

#include <string.h>

#include "bridge/bridge.h"

/* The field `x`: a list of terms, each a `table` with any `node` (from 0) and `share`. */
static tl_tabulated r_basis(tl_context *context, SEXP args) {
  const int count = r_length(args, "x");
  tl_tabulated_term *terms = TL_ZEROS(context, tl_tabulated_term, count);
  tl_tabulated x = {r_integer(args, "n"), 0, count, terms};
  for (int t = 0; t < count; t++) {
    SEXP given = VECTOR_ELT(r_field(args, "x"), t);
    tl_tabulated_term *term = &terms[t];
    term->table = r_matrix(context, given, "table");
    term->share = r_optional_doubles(given, "share", -1);
    x.p += term->table.p;
    bool valid = term->share || term->table.n == x.n;
    if (term->share) {
      term->width = Rf_ncols(r_field(given, "share"));
      const R_xlen_t entries = (R_xlen_t)x.n * term->width;
      term->share = r_doubles(given, "share", entries);
      term->node = r_integers(given, "node", entries);
      for (R_xlen_t k = 0; k < entries; k++)
        valid &= (unsigned)term->node[k] < (unsigned)term->table.n;
    }
    if (!valid) Rf_error("internal error in tauline: a basis does not match its rows");
  }
  return x;
}

static SEXP additive_product(tl_context *context, SEXP args) {
  const tl_tabulated x = r_basis(context, args);
  const int count = r_length(args, "by") / x.p;
  const double *by = r_doubles(args, "by", (R_xlen_t)x.p * count);
  SEXP result = R_RESULT(context, "product");
  double *product = r_new_doubles(result, "product", x.n, count);
  for (int k = 0; k < count; k++)
    tl_tabulated_product(context, &x, by + tl_offset(x.p, k), product + tl_offset(x.n, k));
  return r_finish(result, TL_OK);
}

static SEXP additive_gram(tl_context *context, SEXP args) {
  const tl_tabulated x = r_basis(context, args);
  SEXP result = R_RESULT(context, "gram");
  double *gram = r_new_doubles(result, "gram", x.p, x.p);
  tl_tabulated_gram(context, &x, r_doubles(args, "weights", x.n), gram);
  return r_finish(result, TL_OK);
}

static tl_penalties r_penalties(tl_context *context, SEXP args, int p, SEXP result) {
  const int count = r_length(args, "penalties");
  const int *fixed = r_integers(args, "fixed", count);
  tl_roughness *penalty = TL_NEW(context, tl_roughness, count);
  double *lambda = r_new_doubles(result, "lambda", count, R_VECTOR);
  for (int j = 0; j < count; j++) {
    SEXP given = VECTOR_ELT(r_field(args, "penalties"), j);
    const int size = r_length(given, "columns");
    const int from = r_positions(context, given, "columns", size, p)[0];
    if (from + size > p) Rf_error("internal error in tauline: a penalty lies outside the basis");
    penalty[j] = (tl_roughness){{from, size},
                                r_doubles(given, "matrix", (R_xlen_t)size * size),
                                r_integer(given, "rank"),
                                fixed[j] != 0};
    lambda[j] = r_doubles(args, "lambda", count)[j];
  }
  return (tl_penalties){p, count, penalty, lambda};
}

static SEXP additive_fit(tl_context *context, SEXP args) {
  const tl_tabulated x = r_basis(context, args);
  SEXP result = R_RESULT(context, "coefficients", "lambda", "scores", "hessian", "loss", "kappa",
                         "converged");
  const tl_additive problem = {.x = x,
                               .y = r_doubles(args, "y", x.n),
                               .weight = r_doubles(args, "weights", x.n),
                               .scale = r_doubles(args, "scale", x.n),
                               .tau = r_number(args, "tau"),
                               .bandwidth = r_number(args, "bandwidth"),
                               .gram = r_doubles(args, "gram", (R_xlen_t)x.p * x.p),
                               .pooled = r_flag(args, "pooled"),
                               .prior = r_doubles(args, "prior", x.p),
                               .lower = r_doubles(args, "lower", x.p),
                               .penalties = r_penalties(context, args, x.p, result)};
  tl_additive_fit fit = {.coef = r_new_doubles(result, "coefficients", x.p, R_VECTOR),
                         .scores = r_new_doubles(result, "scores", x.n, R_VECTOR),
                         .hessian = r_new_doubles(result, "hessian", x.p, x.p)};
  memcpy(fit.coef, r_doubles(args, "start", x.p), (size_t)x.p * sizeof *fit.coef);
  const tl_status status = tl_fit_additive(context, &problem, &fit);
  r_set(result, "loss", Rf_ScalarReal(fit.loss));
  r_set(result, "kappa", Rf_ScalarReal(fit.kappa));
  r_set(result, "converged", Rf_ScalarLogical(fit.converged));
  return r_finish(result, status);
}

SEXP ffi_additive_product(SEXP args, SEXP runtime) {
  return r_with_context(additive_product, args, runtime);
}

SEXP ffi_additive_gram(SEXP args, SEXP runtime) {
  return r_with_context(additive_gram, args, runtime);
}

SEXP ffi_additive_fit(SEXP args, SEXP runtime) {
  return r_with_context(additive_fit, args, runtime);
}
