/* Many responses on one design. */
#include "fit/responses.h"
#include "bridge/bridge.h"

#include <math.h>

static SEXP fit_responses(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x"), y = r_matrix(context, args, "y");
  if (y.n != x.n) Rf_error("internal error: `x` and `y` differ in their rows");
  SEXP result = R_RESULT(context, "coefficients");
  double *coef = r_new_doubles(result, "coefficients", x.p, y.p);
  const tl_status status = tl_fit_responses(context, &x, &y, r_number(args, "tau"), coef);
  for (size_t k = 0; status == TL_OK && k < tl_offset(x.p, y.p); k++)
    if (isnan(coef[k])) coef[k] = NA_REAL;
  return r_finish(result, status);
}

SEXP ffi_fit_responses(SEXP args, SEXP runtime) {
  return r_with_context(fit_responses, args, runtime);
}
