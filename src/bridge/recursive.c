/* Recursive least squares. */
#include "linalg/recursive.h"
#include "bridge/bridge.h"

static SEXP recurse(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  SEXP result = R_RESULT(context, "coefficients");
  double *coef = r_new_doubles(result, "coefficients", x.p, x.n);
  tl_recursive_least_squares(context, &x, r_doubles(args, "y", x.n), coef);
  return r_finish(result, TL_OK);
}

SEXP ffi_recursive(SEXP args, SEXP runtime) { return r_with_context(recurse, args, runtime); }
