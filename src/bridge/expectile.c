/* Expectile regression at one level or many. */
#include "solver/expectile.h"
#include "bridge/bridge.h"

static SEXP expectiles(tl_context *context, SEXP args) {
  tl_problem problem = r_problem(context, args);
  const int n = problem.x.n, p = problem.x.p, count = r_length(args, "tau");
  const double *tau = r_doubles(args, "tau", count), *start = r_optional_doubles(args, "start", p);
  const bool whole = r_flag(args, "residuals");
  SEXP result = R_RESULT(context, "coefficients", "residuals", "fitted", "loss");
  double *coef = r_new_doubles(result, "coefficients", p, count);
  double *residuals = whole ? r_new_doubles(result, "residuals", n, count) : NULL;
  double *fitted = whole ? r_new_doubles(result, "fitted", n, count) : NULL;
  double *loss = r_new_doubles(result, "loss", count, R_VECTOR);
  for (int k = 0; k < count; k++) {
    tl_progress(context, (double)k / count);
    tl_solution fit = {.coef = coef + tl_offset(p, k),
                       .residuals = whole ? residuals + tl_offset(n, k) : NULL,
                       .fitted = whole ? fitted + tl_offset(n, k) : NULL};
    problem.slopes = tl_quantile_slopes(tau[k], problem.slopes.weight);
    const tl_status status = tl_expectile_fit(context, &problem, start, &fit);
    if (status != TL_OK) return r_finish(result, status);
    for (int j = 0; j < p; j++)
      if (isnan(fit.coef[j])) fit.coef[j] = NA_REAL;
    loss[k] = fit.loss;
    start = fit.coef;
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_expectiles(SEXP args, SEXP runtime) { return r_with_context(expectiles, args, runtime); }
