/* Sample quantiles and expectiles, and the sums behind scores. */
#include "bridge/bridge.h"
#include "driver/samples.h"

static SEXP describe(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const bool grouped = r_field(args, "group") != R_NilValue;
  const int rule = r_integer(args, "rule");
  const tl_samples samples = {.x = x,
                              .weight = r_optional_doubles(args, "weights", x.n),
                              .group = grouped ? r_integers(args, "group", x.n) : NULL,
                              .groups = grouped ? r_integer(args, "groups") : 1,
                              .expectiles = rule < 0,
                              .skip_missing = r_flag(args, "skip_missing"),
                              .empty = NA_REAL,
                              .query = {.rule = (tl_quantile_rule)tl_max(rule, 0),
                                        .levels = r_doubles(args, "levels", -1),
                                        .count = r_length(args, "levels"),
                                        .rank_fuzz = r_number(args, "rank_fuzz")}};
  SEXP result = R_RESULT(context, "values");
  const double length = (double)tl_results_per_sample(&samples) * x.p * samples.groups;
  if (length > (double)R_XLEN_T_MAX) return r_finish(result, TL_NO_MEMORY);
  double *out = r_new_doubles(result, "values", (R_xlen_t)length, R_VECTOR);
  return r_finish(result, tl_describe_samples(context, &samples, out));
}

SEXP ffi_describe_samples(SEXP args, SEXP runtime) {
  return r_with_context(describe, args, runtime);
}

static SEXP tally(tl_context *context, SEXP args) {
  const tl_matrix cuts = r_matrix(context, args, "cuts");
  const double *x = r_doubles(args, "x", cuts.n == 1 ? -1 : cuts.n);
  const int n = r_length(args, "x");
  const tl_values sample = {n, x, r_optional_doubles(args, "weights", n)};
  tl_tally *tallies = TL_NEW(context, tl_tally, cuts.p);
  tl_tally_against(context, &sample, &cuts, tallies);
  SEXP result = R_RESULT(context, "excess", "shortfall", "total", "missing");
  double *excess = r_new_doubles(result, "excess", cuts.p, R_VECTOR);
  double *shortfall = r_new_doubles(result, "shortfall", cuts.p, R_VECTOR);
  double *total = r_new_doubles(result, "total", cuts.p, R_VECTOR);
  double *missing = r_new_doubles(result, "missing", cuts.p, R_VECTOR);
  for (int j = 0; j < cuts.p; j++) {
    excess[j] = tallies[j].excess;
    shortfall[j] = tallies[j].shortfall;
    total[j] = tallies[j].above + tallies[j].at + tallies[j].below;
    missing[j] = tallies[j].missing;
  }
  return r_finish(result, TL_OK);
}

SEXP ffi_tally(SEXP args, SEXP runtime) { return r_with_context(tally, args, runtime); }
