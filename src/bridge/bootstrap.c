/* Bootstraps, and their draws from R's generator. */
#include "resample/bootstrap.h"
#include "base/random.h"
#include "bridge/bridge.h"
#include "resample/mcmb.h"

#include <R_ext/Random.h>

/* Only on the main thread, between GetRNGstate() and PutRNGstate(). */
static void r_uniforms(void *state, int count, double *out) {
  (void)state;
  for (int i = 0; i < count; i++) out[i] = unif_rand();
}

static tl_scheme r_scheme(SEXP args) {
  return (tl_scheme){.kind = (tl_draw_kind)r_integer(args, "kind"),
                     .units = r_integer(args, "units"),
                     .size = r_integer(args, "size"),
                     .rounding = r_flag(args, "rounding")};
}

static bool has(SEXP args, const char *name) { return r_field(args, name) != R_NilValue; }

static uint64_t r_seed(SEXP args) { return (uint64_t)r_integer(args, "seed"); }

static SEXP draw(tl_context *context, SEXP args) {
  const tl_scheme scheme = r_scheme(args);
  const int first = r_integer(args, "first"), count = r_integer(args, "replicates");
  const bool own = has(args, "seed");
  SEXP result = R_RESULT(context, "draws");
  double *out = r_new_doubles(result, "draws", scheme.size, count);
  int *spare = TL_NEW(context, int, scheme.units);
  if (!own) GetRNGstate();
  for (int k = 0; k < count; k++) {
    tl_random random = tl_random_stream(own ? r_seed(args) : 0, (uint64_t)first + (uint64_t)k);
    const tl_uniforms source = {own ? tl_own_uniforms : r_uniforms, &random};
    tl_scheme_draw(context, &scheme, source, spare, out + tl_offset(scheme.size, k));
    tl_poll(context);
  }
  if (!own) PutRNGstate();
  return r_finish(result, TL_OK);
}

SEXP ffi_draw(SEXP args, SEXP runtime) { return r_with_context(draw, args, runtime); }

static tl_bootstrap r_bootstrap(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  const tl_scheme scheme = r_scheme(args);
  const int n = problem.x.n, levels = r_length(args, "tau");
  const int replicates = r_integer(args, "replicates");
  return (tl_bootstrap){
      .problem = problem,
      .levels = levels,
      .replicates = replicates,
      .tau = r_doubles(args, "tau", levels),
      .coef = r_doubles(args, "coef", (R_xlen_t)problem.x.p * levels),
      .scheme = scheme,
      .given = r_optional_doubles(args, "given", (R_xlen_t)scheme.size * replicates),
      .shared = {has(args, "seed") || has(args, "given") ? NULL : r_uniforms, NULL},
      .seed = has(args, "seed") ? r_seed(args) : 0,
      .effect = (tl_boot_effect)r_integer(args, "effect"),
      .unit = has(args, "unit") ? r_integers(args, "unit", n) : NULL,
      .spread = r_optional_doubles(args, "spread", n),
      .mirrored = r_flag(args, "mirrored"),
      .scale = r_optional_doubles(args, "scale", (R_xlen_t)n * levels)};
}

static SEXP bootstrap(tl_context *context, SEXP args) {
  const tl_bootstrap plan = r_bootstrap(context, args);
  SEXP result = R_RESULT(context, "coefficients", "gain");
  double *coef = r_new_doubles(result, "coefficients", (R_xlen_t)plan.problem.x.p * plan.levels,
                               plan.replicates);
  double *gain =
      r_flag(args, "gain") ? r_new_doubles(result, "gain", plan.levels, plan.replicates) : NULL;
  if (plan.shared.fill) GetRNGstate();
  const tl_status status = tl_bootstrap_run(context, &plan, coef, gain);
  if (plan.shared.fill) PutRNGstate();
  return r_finish(result, status);
}

SEXP ffi_bootstrap(SEXP args, SEXP runtime) { return r_with_context(bootstrap, args, runtime); }

static SEXP mcmb(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const int levels = r_length(args, "tau");
  const tl_mcmb plan = {.x = x,
                        .residuals = r_doubles(args, "residuals", (R_xlen_t)x.n * levels),
                        .duals = r_doubles(args, "duals", (R_xlen_t)x.n * levels),
                        .tau = r_doubles(args, "tau", levels),
                        .levels = levels,
                        .replicates = r_integer(args, "replicates"),
                        .seed = r_seed(args)};
  SEXP result = R_RESULT(context, "moves");
  double *moves = r_new_doubles(result, "moves", (R_xlen_t)x.p * levels, plan.replicates);
  return r_finish(result, tl_mcmb_run(context, &plan, moves));
}

SEXP ffi_mcmb(SEXP args, SEXP runtime) { return r_with_context(mcmb, args, runtime); }
