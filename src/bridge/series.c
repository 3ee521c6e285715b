/* Time series: the quantile periodogram and CAViaR. */
#include "bridge/bridge.h"
#include "model/caviar.h"
#include "model/harmonic.h"

static SEXP harmonics(tl_context *context, SEXP args) {
  const int n = r_length(args, "sorted");
  const tl_harmonics series = {.n = n,
                               .levels = r_length(args, "tau"),
                               .sorted = r_doubles(args, "sorted", n),
                               .position = r_positions(context, args, "order", n, n),
                               .tau = r_doubles(args, "tau", -1)};
  SEXP result = R_RESULT(context, "cosine", "sine");
  double *cosine = r_new_doubles(result, "cosine", n / 2, series.levels);
  double *sine = r_new_doubles(result, "sine", n / 2, series.levels);
  return r_finish(result, tl_fit_harmonics(context, &series, cosine, sine));
}

static SEXP caviar(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  SEXP result = R_RESULT(context, "coefficients");
  double *coef = r_new_doubles(result, "coefficients", problem.x.p + 1, R_VECTOR);
  return r_finish(result, tl_fit_caviar(context, &problem, r_number(args, "first"), coef));
}

SEXP ffi_harmonics(SEXP args, SEXP runtime) { return r_with_context(harmonics, args, runtime); }
SEXP ffi_caviar(SEXP args, SEXP runtime) { return r_with_context(caviar, args, runtime); }
