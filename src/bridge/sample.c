/* Sample quantiles and expectiles, and the sums behind scores. */
#include "bridge/bridge.h"
#include "linalg/matrix.h"
#include "sample/expectile.h"
#include "sample/groups.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

static tl_quantile_query read_query(SEXP args) {
  return (tl_quantile_query){.rule = (tl_quantile_rule)tl_max(r_integer(args, "rule"), 0),
                             .levels = r_doubles(args, "levels", -1),
                             .count = r_length(args, "levels"),
                             .rank_fuzz = r_number(args, "rank_fuzz")};
}

static SEXP describe(tl_context *context, SEXP args) {
  const tl_matrix x = r_matrix(context, args, "x");
  const bool grouped = r_field(args, "group") != R_NilValue;
  const tl_samples samples = {.x = x,
                              .weight = r_optional_doubles(args, "weights", x.n),
                              .group = grouped ? r_integers(args, "group", x.n) : NULL,
                              .groups = grouped ? r_integer(args, "groups") : 1,
                              .expectiles = r_integer(args, "rule") < 0,
                              .skip_missing = r_flag(args, "skip_missing"),
                              .empty = NA_REAL,
                              .query = read_query(args)};
  SEXP result = R_RESULT(context, "values");
  const double length = (double)tl_results_per_sample(&samples) * x.p * samples.groups;
  if (length > (double)R_XLEN_T_MAX) return r_finish(result, TL_NO_MEMORY);
  double *out = r_new_doubles(result, "values", (R_xlen_t)length, R_VECTOR);
  return r_finish(result, tl_describe_samples(context, &samples, out));
}

SEXP ffi_describe_samples(SEXP args, SEXP runtime) {
  return r_with_context(describe, args, runtime);
}

/* The commonest calls, answered whole: on a short vector, R's checks take ten times the work. */
static bool is_plain_sample(SEXP x, SEXP levels) {
  if (TYPEOF(x) != REALSXP || Rf_isObject(x) || Rf_isArray(x) || Rf_xlength(x) > INT_MAX)
    return false;
  if (TYPEOF(levels) != REALSXP || Rf_isObject(levels) || Rf_xlength(levels) == 0) return false;
  /* Levels this far apart have distinct labels of seven digits. */
  const double *level = REAL_RO(levels), gap = 1e-6;
  const R_xlen_t count = Rf_xlength(levels);
  for (R_xlen_t k = 1; k < count; k++)
    if (!(level[k] > level[k - 1] + gap)) return false;
  return level[0] >= 0 && level[count - 1] <= 1;
}

/* Whole percentages are written by hand, since snprintf() takes as long as finding a quantile. */
static SEXP percent_label(double percent) {
  char label[32];
  const int whole = (int)round(percent);
  if (fabs(percent - whole) > 1e-9 || whole == 0 || whole == 100) {
    snprintf(label, sizeof label, "%.7g%%", percent);
    return Rf_mkChar(label);
  }
  const char digits[] = {(char)('0' + whole / 10), (char)('0' + whole % 10), '%', '\0'};
  return Rf_mkChar(digits + (whole < 10));
}

static void name_by_percent(SEXP values, const double *levels, int count) {
  SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
  for (int k = 0; k < count; k++) SET_STRING_ELT(names, k, percent_label(100 * levels[k]));
  Rf_setAttrib(values, R_NamesSymbol, names);
  UNPROTECT(1);
}

static SEXP describe_plain(tl_context *context, SEXP args) {
  const tl_samples samples = {
      .x = r_matrix(context, args, "x"), .groups = 1, .empty = NA_REAL, .query = read_query(args)};
  SEXP result = R_RESULT(context, "values");
  double *out = r_new_doubles(result, "values", tl_results_per_sample(&samples), R_VECTOR);
  if (tl_describe_samples(context, &samples, out) != TL_OK) return R_NilValue;
  SEXP values = r_field(result, "values");
  if (r_flag(args, "names")) name_by_percent(values, samples.query.levels, samples.query.count);
  return values;
}

SEXP ffi_plain_quantiles(SEXP args, SEXP runtime) {
  const bool plain = is_plain_sample(r_field(args, "x"), r_field(args, "levels"));
  return plain ? r_with_context(describe_plain, args, runtime) : R_NilValue;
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

static SEXP constant_losses(tl_context *context, SEXP args) {
  const int n = r_length(args, "x"), count = r_length(args, "tau");
  const double *tau = r_doubles(args, "tau", count);
  const tl_values sample = {n, r_doubles(args, "x", n), r_optional_doubles(args, "weights", n)};
  const tl_census census = tl_take_census(context, &sample);
  SEXP result = R_RESULT(context, "loss");
  double *loss = r_new_doubles(result, "loss", count, R_VECTOR);
  double *centres = TL_NEW(context, double, count);
  if (r_flag(args, "expectiles")) {
    const tl_status status = tl_sample_expectiles(context, &sample, &census, tau, count, centres);
    for (int k = 0; k < count; k++)
      loss[k] = tl_expectile_loss_about(context, &sample, tau[k], centres[k]);
    return r_finish(result, status);
  }
  tl_sample_quantiles(context, &sample, &census,
                      &(tl_quantile_query){TL_INVERTED_CDF, tau, count, 0}, centres);
  const tl_matrix cuts = tl_matrix_view(context, centres, 1, count);
  tl_tally *tallies = TL_NEW(context, tl_tally, count);
  tl_tally_against(context, &sample, &cuts, tallies);
  for (int k = 0; k < count; k++)
    loss[k] = tau[k] * tallies[k].excess + (1 - tau[k]) * tallies[k].shortfall;
  return r_finish(result, TL_OK);
}

SEXP ffi_constant_losses(SEXP args, SEXP runtime) {
  return r_with_context(constant_losses, args, runtime);
}
