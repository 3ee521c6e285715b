/* Censored quantile regression. */
#include "model/censored.h"
#include "bridge/bridge.h"
#include "model/powell.h"

#include <string.h>

static tl_censored r_censored(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  return (tl_censored){.x = x,
                       .y = r_doubles(args, "y", x.n),
                       .event = r_integers(args, "event", x.n),
                       .method = (tl_sweep_method)r_integer(args, "method"),
                       .grid = r_doubles(args, "grid", -1),
                       .levels = r_length(args, "grid")};
}

static SEXP sweep(tl_context *context, SEXP args) {
  tl_censored problem = r_censored(context, args);
  problem.weight = r_doubles(args, "weights", problem.x.n);
  problem.every_vertex = r_flag(args, "every_vertex");
  tl_censored_path path;
  const tl_status status = tl_censored_sweep(context, &problem, &path);
  SEXP result = R_RESULT(context, "tau", "coefficients");
  double *tau = r_new_doubles(result, "tau", path.count, R_VECTOR);
  double *coef = r_new_doubles(result, "coefficients", problem.x.p, path.count);
  if (path.count > 0) {
    memcpy(tau, path.tau, (size_t)path.count * sizeof *tau);
    memcpy(coef, path.coef, tl_offset(problem.x.p, path.count) * sizeof *coef);
  }
  return r_finish(result, status);
}

static SEXP sweep_draws(tl_context *context, SEXP args) {
  const tl_censored problem = r_censored(context, args);
  const tl_matrix weights = r_matrix(context, args, "weights");
  r_doubles(args, "weights", (R_xlen_t)problem.x.n * weights.p);
  SEXP result = R_RESULT(context, "coefficients");
  double *coef =
      r_new_doubles(result, "coefficients", (R_xlen_t)problem.x.p * problem.levels, weights.p);
  return r_finish(result, tl_censored_draws(context, &problem, &weights, coef));
}

static SEXP powell(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const tl_powell problem = {.x = x,
                             .y = r_doubles(args, "y", x.n),
                             .limit = r_doubles(args, "limit", x.n),
                             .weight = r_doubles(args, "weights", x.n),
                             .tau = r_number(args, "tau"),
                             .max_steps = r_integer(args, "max_steps"),
                             .restarts = r_integer(args, "restarts")};
  const double *start = r_doubles(args, "start", x.p);
  const int exchanges = r_integer(args, "exchanges");
  const bool exact = r_flag(args, "exact");
  SEXP result = R_RESULT(context, "coefficients", "loss", "converged");
  tl_powell_fit fit = {.coef = r_new_doubles(result, "coefficients", x.p, R_VECTOR)};
  memcpy(fit.coef, start, (size_t)x.p * sizeof *start);
  tl_status status = tl_powell_descend(context, &problem, &fit);
  if (status == TL_OK && exchanges > 0)
    status = tl_powell_exchange(context, &problem, exchanges, &fit);
  if (status == TL_OK && exact) status = tl_powell_enumerate(context, &problem, &fit);
  r_set(result, "loss", Rf_ScalarReal(fit.loss));
  r_set(result, "converged", Rf_ScalarLogical(fit.converged));
  return r_finish(result, status);
}

SEXP ffi_sweep(SEXP args, SEXP runtime) { return r_with_context(sweep, args, runtime); }
SEXP ffi_sweep_draws(SEXP args, SEXP runtime) { return r_with_context(sweep_draws, args, runtime); }
SEXP ffi_powell(SEXP args, SEXP runtime) { return r_with_context(powell, args, runtime); }
