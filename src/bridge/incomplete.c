/* Quantile regression on incomplete data: hidden values, and selected samples. */
#include "bridge/bridge.h"
#include "model/copula.h"
#include "model/latent.h"

#include <math.h>
#include <string.h>

static tl_latent r_latent(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int n = r_length(args, "lower"), knots = r_length(args, "knots");
  const int *first = r_integers(args, "first", n + 1);
  if (knots < 2 || knots > TL_MOST_KNOTS || first[0] != 0 || first[n] != x.n)
    Rf_error("internal error in tauline: `knots` or `first` is out of range");
  return (tl_latent){.x = x,
                     .prior = r_doubles(args, "prior", x.n),
                     .n = n,
                     .first = first,
                     .weight = r_doubles(args, "weights", n),
                     .lower = r_doubles(args, "lower", n),
                     .upper = r_doubles(args, "upper", n),
                     .stagger = r_doubles(args, "stagger", n),
                     .knots = r_doubles(args, "knots", knots),
                     .knot_count = knots,
                     .smoother = r_doubles(args, "smoother", (R_xlen_t)knots * knots),
                     .spread = r_number(args, "spread")};
}

static tl_latent_fit r_latent_fit(SEXP args, const tl_latent *problem, SEXP result) {
  const int p = problem->x.p, knots = problem->knot_count;
  const tl_latent_fit fit = {.process = r_new_doubles(result, "process", p, knots),
                             .y = r_new_doubles(result, "y", problem->x.n, R_VECTOR),
                             .share = r_new_doubles(result, "share", problem->x.n, R_VECTOR)};
  memcpy(fit.process, r_doubles(args, "process", (R_xlen_t)p * knots),
         tl_offset(p, knots) * sizeof *fit.process);
  return fit;
}

static SEXP latent(tl_context *context, SEXP args) {
  const tl_latent problem = r_latent(context, args);
  SEXP result = R_RESULT(context, "process", "y", "share", "rounds");
  tl_latent_fit fit = r_latent_fit(args, &problem, result);
  const tl_status status = tl_latent_solve(context, &problem, r_integer(args, "max_rounds"),
                                           r_number(args, "tolerance"), &fit);
  r_set(result, "rounds", Rf_ScalarInteger(fit.rounds));
  return r_finish(result, status);
}

static SEXP latent_information(tl_context *context, SEXP args) {
  const tl_latent problem = r_latent(context, args);
  SEXP result =
      R_RESULT(context, "process", "y", "share", "scores", "missing", "observed", "complete");
  tl_latent_fit fit = r_latent_fit(args, &problem, result);
  tl_latent_solve(context, &problem, 0, 0, &fit);
  const tl_matrix planes = r_matrix(context, args, "planes");
  const tl_matrix prior = r_matrix(context, args, "prior_scores");
  const int p = problem.x.p, size = p * problem.knot_count;
  r_doubles(args, "planes", (R_xlen_t)p * planes.p);
  r_doubles(args, "prior_scores", (R_xlen_t)problem.x.n * prior.p);
  const tl_latent_information out = {
      .planes = planes,
      .tau = r_doubles(args, "tau", planes.p),
      .prior_scores = prior,
      .scores = r_new_doubles(result, "scores", problem.n, p * planes.p),
      .missing = r_new_doubles(result, "missing", size + prior.p, p * planes.p),
      .observed = r_new_doubles(result, "observed", problem.n, size),
      .complete = r_new_doubles(result, "complete", size + prior.p, size)};
  return r_finish(result, tl_latent_inform(context, &problem, &fit, &out));
}

static tl_selected r_selected(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int levels = r_length(args, "tau");
  return (tl_selected){.x = x,
                       .y = r_doubles(args, "y", x.n),
                       .weight = r_optional_doubles(args, "weights", x.n),
                       .index = r_doubles(args, "index", x.n),
                       .frank = r_flag(args, "frank"),
                       .levels = levels,
                       .tau = r_doubles(args, "tau", levels),
                       .normal = r_doubles(args, "normal", levels)};
}

static SEXP copula_fit(tl_context *context, SEXP args) {
  const tl_selected problem = r_selected(context, args);
  double strength = r_number(args, "strength");
  SEXP result = R_RESULT(context, "coefficients", "strength", "solved");
  double *coef = r_new_doubles(result, "coefficients", problem.x.p, problem.levels);
  bool solved = true;
  if (isnan(strength))
    solved = tl_copula_estimate(context, &problem, &strength, coef);
  else
    tl_copula_fit(context, &problem, strength, coef);
  r_set(result, "strength", Rf_ScalarReal(strength));
  r_set(result, "solved", Rf_ScalarLogical(solved));
  return r_finish(result, TL_OK);
}

static SEXP copula_levels(tl_context *context, SEXP args) {
  const tl_selected problem = r_selected(context, args);
  SEXP result = R_RESULT(context, "levels");
  double *levels = r_new_doubles(result, "levels", problem.x.n, problem.levels);
  for (int k = 0; k < problem.levels; k++) {
    tl_poll(context);
    tl_copula_levels(&problem, k, r_number(args, "strength"), levels + tl_offset(problem.x.n, k));
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_latent(SEXP args, SEXP runtime) { return r_with_context(latent, args, runtime); }
SEXP ffi_latent_information(SEXP args, SEXP runtime) {
  return r_with_context(latent_information, args, runtime);
}
SEXP ffi_copula_fit(SEXP args, SEXP runtime) { return r_with_context(copula_fit, args, runtime); }
SEXP ffi_copula_levels(SEXP args, SEXP runtime) {
  return r_with_context(copula_levels, args, runtime);
}
