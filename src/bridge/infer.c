/* The passes over rows that standard errors need. */
#include "bridge/bridge.h"
#include "infer/basis.h"
#include "infer/clusters.h"
#include "infer/density.h"
#include "infer/scores.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"

static tl_matrix r_basis(tl_context *context, SEXP args, const tl_matrix *x) {
  const tl_matrix basis = r_matrix(context, args, "basis");
  if (basis.n != x->p) Rf_error("internal error in tauline: `basis` does not match `x`");
  return basis;
}

static SEXP whitening(tl_context *context, SEXP args) {
  const tl_matrix all = r_matrix(context, args, "x");
  const int p = r_length(args, "columns");
  const tl_matrix x =
      tl_matrix_columns(context, &all, r_positions(context, args, "columns", p, all.p), p);
  const tl_whitening white = tl_whiten(context, &x, r_optional_doubles(args, "weights", x.n));
  SEXP result = R_RESULT(context, "transform", "aliased");
  if (white.rank < 0) return r_finish(result, TL_NOT_FINITE);
  double *transform = r_new_doubles(result, "transform", p, p);
  int *aliased = r_new_integers(result, "aliased", p, R_VECTOR);
  for (int j = 0; j < p; j++) {
    aliased[j] = white.aliased[j];
    for (int k = 0; k < p; k++) *transform++ = k <= j ? white.transform.column[j][k] : 0;
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_whitening(SEXP args, SEXP runtime) { return r_with_context(whitening, args, runtime); }

static SEXP gram(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const double *weights = r_optional_doubles(args, "weights", x.n);
  SEXP result = R_RESULT(context, "value");
  if (r_field(args, "basis") == R_NilValue) {
    tl_matrix_gram(context, &x, weights, r_new_doubles(result, "value", x.p, x.p));
  } else {
    const tl_matrix basis = r_basis(context, args, &x);
    tl_basis_gram(context, &x, &basis, NULL, x.n, weights,
                  r_new_doubles(result, "value", basis.p, basis.p));
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_basis_gram(SEXP args, SEXP runtime) { return r_with_context(gram, args, runtime); }

static SEXP take_rows(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x"), basis = r_basis(context, args, &x);
  const int count = r_length(args, "rows");
  SEXP result = R_RESULT(context, "value");
  tl_basis_rows(context, &x, &basis, r_positions(context, args, "rows", count, x.n), count,
                r_new_doubles(result, "value", count, basis.p));
  return r_finish(result, TL_OK);
}

SEXP ffi_basis_rows(SEXP args, SEXP runtime) { return r_with_context(take_rows, args, runtime); }

static SEXP norms(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x"), basis = r_basis(context, args, &x);
  SEXP result = R_RESULT(context, "value");
  tl_matrix_product_lengths(context, &x, &basis, r_new_doubles(result, "value", x.n, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_basis_norms(SEXP args, SEXP runtime) { return r_with_context(norms, args, runtime); }

static SEXP ranked(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x"), basis = r_basis(context, args, &x);
  const int count = r_length(args, "ranks");
  SEXP result = R_RESULT(context, "value");
  tl_basis_order_statistics(context, &x, &basis,
                            r_positions(context, args, "ranks", count, basis.p), count,
                            r_new_doubles(result, "value", x.n, count));
  return r_finish(result, TL_OK);
}

SEXP ffi_basis_ranked(SEXP args, SEXP runtime) { return r_with_context(ranked, args, runtime); }

static SEXP cluster_sums(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int count = r_integer(args, "count");
  SEXP result = R_RESULT(context, "value");
  tl_scores_by_cluster(context, &x, r_doubles(args, "score", x.n),
                       r_positions(context, args, "cluster", x.n, count), count,
                       r_new_doubles(result, "value", count, x.p));
  return r_finish(result, TL_OK);
}

SEXP ffi_cluster_sums(SEXP args, SEXP runtime) {
  return r_with_context(cluster_sums, args, runtime);
}

static SEXP degrees(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int count = r_integer(args, "count");
  const tl_clustering clustering = {x, r_basis(context, args, &x),
                                    r_optional_doubles(args, "weights", x.n),
                                    r_positions(context, args, "cluster", x.n, count), count};
  const int p = clustering.basis.p;
  SEXP result = R_RESULT(context, "axes", "df");
  double *axes = r_new_doubles(result, "axes", p, p);
  if (!tl_cluster_degrees(context, &clustering, axes, r_new_doubles(result, "df", p, R_VECTOR)))
    r_set(result, "df", R_NilValue);
  return r_finish(result, TL_OK);
}

SEXP ffi_cluster_degrees(SEXP args, SEXP runtime) { return r_with_context(degrees, args, runtime); }

static SEXP window_sums(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int lag = r_integer(args, "lag");
  SEXP result = R_RESULT(context, "value");
  tl_scores_by_window(context, &x, r_doubles(args, "score", x.n), lag,
                      r_new_doubles(result, "value", (R_xlen_t)x.n + lag, x.p));
  return r_finish(result, TL_OK);
}

SEXP ffi_window_sums(SEXP args, SEXP runtime) { return r_with_context(window_sums, args, runtime); }

static SEXP scores_without_pull(tl_context *context, SEXP args) {
  const int n = r_length(args, "score");
  const tl_score_rows rows = {n,
                              r_doubles(args, "score", n),
                              r_doubles(args, "curvature", n),
                              r_doubles(args, "reach", n),
                              r_doubles(args, "norm", n),
                              r_number(args, "usual_norm")};
  SEXP result = R_RESULT(context, "value");
  tl_scores_without_pull(context, &rows, r_new_doubles(result, "value", n, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_scores_without_pull(SEXP args, SEXP runtime) {
  return r_with_context(scores_without_pull, args, runtime);
}

static SEXP mixture(tl_context *context, SEXP args) {
  const int n = r_length(args, "centre"), count = r_length(args, "points");
  const tl_mixture law = {n, r_doubles(args, "centre", n), r_doubles(args, "scale", n),
                          r_doubles(args, "mass", n), r_flag(args, "cauchy")};
  SEXP result = R_RESULT(context, "value");
  tl_density_mixture(context, &law, r_doubles(args, "points", count), count,
                     r_new_doubles(result, "value", count, 3));
  return r_finish(result, TL_OK);
}

SEXP ffi_mixture(SEXP args, SEXP runtime) { return r_with_context(mixture, args, runtime); }
