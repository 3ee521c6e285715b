/* Sparse fits, products and smoothers, and the calls back to CHOLMOD that the larger ones make. */
#include "fit/sparse.h"
#include "bridge/bridge.h"
#include "design/twins.h"
#include "geometry/delaunay.h"
#include "geometry/triangles.h"
#include "solver/knots.h"

#include <math.h>
#include <string.h>

/* CHOLMOD, through the functions of R/native-sparse.R ----------------------------------------- */

static SEXP r_copy(SEXPTYPE type, const void *values, int length) {
  SEXP copy = Rf_allocVector(type, length);
  if (type == REALSXP)
    memcpy(REAL(copy), values, (size_t)length * sizeof(double));
  else
    memcpy(INTEGER(copy), values, (size_t)length * sizeof(int));
  return copy;
}

static SEXP call_library(SEXP library, const char *name, SEXP argument) {
  PROTECT(argument);
  SEXP call = PROTECT(Rf_lang2(r_field(library, name), argument));
  SEXP value = Rf_eval(call, R_BaseEnv);
  UNPROTECT(2);
  return value;
}

static bool library_factor(tl_context *context, void *library, const tl_compressed *upper) {
  (void)context;
  const int count = upper->start[upper->lines];
  SEXP parts = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"start", "index", "value", ""}));
  r_set(parts, "start", r_copy(INTSXP, upper->start, upper->lines + 1));
  r_set(parts, "index", r_copy(INTSXP, upper->index, count));
  r_set(parts, "value", r_copy(REALSXP, upper->value, count));
  const bool is_definite = Rf_asLogical(call_library(library, "factor", parts)) == 1;
  UNPROTECT(1);
  return is_definite;
}

static void take_doubles(SEXP value, int p, double *out) {
  if (TYPEOF(value) != REALSXP || Rf_xlength(value) != p)
    Rf_error("internal error in tauline: the sparse Cholesky gave a result of the wrong size");
  memcpy(out, REAL_RO(value), (size_t)p * sizeof *out);
}

static void library_solve(tl_context *context, void *library, int p, double *v) {
  (void)context;
  take_doubles(call_library(library, "solve", r_copy(REALSXP, v, p)), p, v);
}

static void library_pivots(void *library, int p, double *out) {
  take_doubles(call_library(library, "pivots", R_NilValue), p, out);
}

tl_sparse_library r_library(SEXP args) {
  SEXP library = r_field(args, "library");
  return (tl_sparse_library){{library, library_factor, library_solve, library_pivots},
                             r_integer(library, "largest_core")};
}

/* Entries ------------------------------------------------------------------------------------- */

static tl_entries r_entries(tl_context *context, SEXP args) {
  SEXP z = r_field(args, "z");
  const int n = r_integer(z, "n"), p = r_integer(z, "p"), count = r_length(z, "i");
  return (tl_entries){n,
                      p,
                      count,
                      r_positions(context, z, "i", count, n),
                      r_positions(context, z, "j", count, p),
                      r_optional_doubles(z, "value", count)};
}

static SEXP fit(tl_context *context, SEXP args) {
  tl_sparse_problem sparse = {.z = r_entries(context, args),
                              .count = tl_max(1, r_length(args, "tau")),
                              .tau = r_optional_doubles(args, "tau", -1),
                              .max_iterations = r_integer(args, "max_iterations"),
                              .problem = r_problem(context, args),
                              .library = r_library(args)};
  const int n = sparse.z.n, p = sparse.z.p + sparse.problem.x.p, count = sparse.count;
  sparse.problem.y = r_doubles(args, "y", n);
  sparse.problem.pull = r_optional_doubles(args, "whole_pull", p);
  if (r_length(args, "rank") > 0) sparse.rank = r_positions(context, args, "rank", p, p);

  SEXP result =
      R_RESULT(context, "coefficients", "residuals", "dual", "loss", "iterations", "rank");
  double *coef = r_new_doubles(result, "coefficients", p, count);
  double *residuals = r_new_doubles(result, "residuals", n, count);
  double *dual = r_new_doubles(result, "dual", n, count);
  tl_solution *out = TL_NEW(context, tl_solution, count);
  for (int k = 0; k < count; k++)
    out[k] = (tl_solution){.coef = coef + tl_offset(p, k),
                           .residuals = residuals + tl_offset(n, k),
                           .dual = dual + tl_offset(n, k)};
  const tl_status status =
      tl_fit_sparse(context, &sparse, out, r_new_integers(result, "rank", 1, R_VECTOR));
  if (status != TL_OK) return r_finish(result, status);

  double *loss = r_new_doubles(result, "loss", count, R_VECTOR);
  int *iterations = r_new_integers(result, "iterations", count, R_VECTOR);
  for (int k = 0; k < count; k++) {
    loss[k] = out[k].loss;
    iterations[k] = out[k].iterations;
  }
  for (size_t j = 0; j < tl_offset(p, count); j++)
    if (isnan(coef[j])) coef[j] = NA_REAL;
  return r_finish(result, TL_OK);
}

SEXP ffi_sparse_fit(SEXP args, SEXP runtime) { return r_with_context(fit, args, runtime); }

static SEXP project(tl_context *context, SEXP args) {
  const tl_entries entries = r_entries(context, args);
  const tl_sparse_library library = r_library(args);
  const tl_matrix v = r_matrix(context, args, "v");
  const double *weights = r_doubles(args, "weights", entries.n);
  (void)r_doubles(args, "v", (R_xlen_t)entries.n * v.p);
  SEXP result = R_RESULT(context, "coefficients", "residuals", "rank");
  double *coef = r_new_doubles(result, "coefficients", entries.p, v.p);
  double *residuals = r_new_doubles(result, "residuals", v.n, v.p);
  const tl_twins twins = tl_separate_twins(context, &entries, weights);
  tl_sparse_design *z = tl_sparse_design_new(context, &twins.z, &library);
  const tl_status status = tl_sparse_design_reduce(context, z, weights);
  int rank = 0;
  for (int j = 0; j < entries.p; j++) rank += !z->left_out[j];
  *r_new_integers(result, "rank", 1, R_VECTOR) = rank;
  for (int k = 0; k < v.p && status == TL_OK; k++) {
    double *left = memcpy(residuals + tl_offset(v.n, k), v.column[k], (size_t)v.n * sizeof *left);
    double *found = TL_ZEROS(context, double, entries.p), *own = coef + tl_offset(entries.p, k);
    tl_design_project(context, &z->design, weights, left, found);
    for (int j = 0; j < entries.p; j++) own[z->gram.order[j]] = found[j];
    tl_twins_expand(&twins, own);
  }
  return r_finish(result, status);
}

SEXP ffi_sparse_project(SEXP args, SEXP runtime) { return r_with_context(project, args, runtime); }

static SEXP product(tl_context *context, SEXP args) {
  const tl_entries z = r_entries(context, args);
  const int count = r_integer(args, "count");
  const double *by = r_doubles(args, "by", (R_xlen_t)z.p * count);
  SEXP result = R_RESULT(context, "product");
  double *out = r_new_doubles(result, "product", z.n, count);
  for (int k = 0; k < count; k++)
    tl_entries_multiply(&z, by + tl_offset(z.p, k), out + tl_offset(z.n, k));
  return r_finish(result, TL_OK);
}

SEXP ffi_sparse_product(SEXP args, SEXP runtime) { return r_with_context(product, args, runtime); }

static SEXP gram(tl_context *context, SEXP args) {
  const tl_entries z = r_entries(context, args);
  SEXP result = R_RESULT(context, "gram");
  tl_entries_gram(context, &z, r_doubles(args, "weights", z.n),
                  r_new_doubles(result, "gram", z.p, z.p));
  return r_finish(result, TL_OK);
}

SEXP ffi_sparse_gram(SEXP args, SEXP runtime) { return r_with_context(gram, args, runtime); }

/* Smoothers ----------------------------------------------------------------------------------- */

static SEXP price_knots(tl_context *context, SEXP args) {
  const int n = r_length(args, "index"), places = r_length(args, "places");
  const int count = r_length(args, "knots");
  const tl_spline spline = {.n = n,
                            .places = places,
                            .count = count,
                            .place = r_doubles(args, "places", places),
                            .index = r_positions(context, args, "index", n, places),
                            .knot = r_positions(context, args, "knots", count, places),
                            .order = r_integer(args, "order"),
                            .direction = r_integer(args, "direction"),
                            .lo = r_number(args, "lo"),
                            .hi = r_number(args, "hi")};
  SEXP result = R_RESULT(context, "excess");
  tl_price_knots(context, &spline, r_doubles(args, "dual", n), r_doubles(args, "knot_dual", count),
                 r_new_doubles(result, "excess", places, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_price_knots(SEXP args, SEXP runtime) { return r_with_context(price_knots, args, runtime); }

static SEXP delaunay(tl_context *context, SEXP args) {
  const int n = r_length(args, "x");
  const tl_grid_points points = {n, r_integers(args, "x", n), r_integers(args, "y", n),
                                 r_number(args, "aspect")};
  int *corner = TL_NEW(context, int, 6 * (size_t)n);
  const int count = 3 * tl_delaunay(context, &points, corner);
  SEXP result = R_RESULT(context, "corners");
  int *out = r_new_integers(result, "corners", count, R_VECTOR);
  for (int k = 0; k < count; k++) out[k] = corner[k] + 1;
  return r_finish(result, TL_OK);
}

SEXP ffi_delaunay(SEXP args, SEXP runtime) { return r_with_context(delaunay, args, runtime); }

static SEXP locate_points(tl_context *context, SEXP args) {
  const tl_matrix vertices = r_matrix(context, args, "vertices");
  const tl_matrix points = r_matrix(context, args, "points");
  const int count = r_length(args, "corners") / 3;
  if (vertices.p != 2 || points.p != 2 || count == 0)
    Rf_error("internal error in tauline: a mesh has the wrong size");
  const tl_mesh mesh = {vertices, count,
                        r_positions(context, args, "corners", 3 * count, vertices.n)};
  SEXP result = R_RESULT(context, "triangle", "shares");
  int *triangle = r_new_integers(result, "triangle", points.n, R_VECTOR);
  tl_locate_in_mesh(context, &mesh, &points, triangle,
                    r_new_doubles(result, "shares", 3, points.n));
  for (int i = 0; i < points.n; i++) triangle[i]++;
  return r_finish(result, TL_OK);
}

SEXP ffi_locate_points(SEXP args, SEXP runtime) {
  return r_with_context(locate_points, args, runtime);
}
