/* The smoothed maximum score estimator. */
#include "model/score.h"
#include "bridge/bridge.h"

#include <string.h>

static SEXP climb(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const tl_score problem = {x, r_doubles(args, "gain", x.n), r_number(args, "bandwidth")};
  const int count = r_length(args, "starts") / x.p;
  const size_t size = tl_offset(x.p, count);
  SEXP result = R_RESULT(context, "coefficients", "value");
  double *coef = r_new_doubles(result, "coefficients", x.p, count);
  double *value = r_new_doubles(result, "value", count, R_VECTOR);
  memcpy(coef, r_doubles(args, "starts", (R_xlen_t)size), size * sizeof *coef);
  return r_finish(result, tl_score_climb(context, &problem, count, coef, value));
}

SEXP ffi_score_climb(SEXP args, SEXP runtime) { return r_with_context(climb, args, runtime); }
