/* The commonest call of rq.fit(), answered whole. On small data, checking the arguments and shaping
 * the result in R would take as long as the fit. */
#include "bridge/bridge.h"
#include "fit/fit.h"

#include <math.h>

static bool is_bare_double(SEXP value) { return TYPEOF(value) == REALSXP && !Rf_isObject(value); }

static bool is_plain(SEXP args) {
  SEXP x = r_field(args, "x"), y = r_field(args, "y"), tau = r_field(args, "tau");
  return is_bare_double(x) && Rf_isMatrix(x) && Rf_xlength(x) > 0 && is_bare_double(y) &&
         !Rf_isArray(y) && Rf_xlength(y) == Rf_nrows(x) && is_bare_double(tau) &&
         Rf_xlength(tau) == 1 && REAL_RO(tau)[0] > 0 && REAL_RO(tau)[0] < 1;
}

static void describe_solution(SEXP result, SEXP args, const tl_solution *solution) {
  const int unique = solution->unique == TL_UNIQUE_UNKNOWN ? NA_LOGICAL : (int)solution->unique;
  r_set(result, "rho", Rf_ScalarReal(solution->loss));
  r_set(result, "tau", Rf_ScalarReal(r_number(args, "tau")));
  r_set(result, "unique", Rf_ScalarLogical(unique));
  r_set(result, "nit", Rf_ScalarInteger(solution->iterations));
  SEXP names = Rf_GetColNames(Rf_getAttrib(r_field(args, "x"), R_DimNamesSymbol));
  Rf_setAttrib(r_field(result, "coefficients"), R_NamesSymbol, names);
  Rf_setAttrib(result, Rf_install("problem"), args);
  Rf_setAttrib(result, R_ClassSymbol, Rf_mkString("tauline_solution"));
}

static SEXP plain_solution(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  const int n = problem.x.n, p = problem.x.p;
  SEXP result = R_RESULT(context, "coefficients", "residuals", "fitted.values", "rho", "tau",
                         "unique", "basis", "nit");
  tl_solution solution = {.decide_unique = true};
  solution.coef = r_new_doubles(result, "coefficients", p, R_VECTOR);
  solution.basis = r_new_integers(result, "basis", p, R_VECTOR);
  solution.residuals = r_new_doubles(result, "residuals", n, 1);
  solution.fitted = r_new_doubles(result, "fitted.values", n, 1);
  const tl_status status = tl_fit(context, &problem, TL_METHOD_SCREEN, NULL, &solution);
  if (status != TL_OK) return r_finish(result, status);
  for (int j = 0; j < p; j++) {
    if (isnan(solution.coef[j])) solution.coef[j] = NA_REAL;
    solution.basis[j] = solution.basis[j] < 0 ? NA_INTEGER : solution.basis[j] + 1;
  }
  describe_solution(result, args, &solution);
  return r_finish(result, status);
}

SEXP ffi_plain_solution(SEXP args, SEXP runtime) {
  return is_plain(args) ? r_with_context(plain_solution, args, runtime) : R_NilValue;
}
