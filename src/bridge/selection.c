/* Penalised paths, best subsets, their cross-validation, and the pivotal rule for lambda. */
#include "bridge/bridge.h"
#include "select/folds.h"
#include "select/path.h"
#include "select/pivotal.h"
#include "select/subset.h"

#include <string.h>

/* The field `x`: dense, or if there is a field `dim`, the values of compressed sparse columns. */
static tl_features r_features(tl_context *context, SEXP args) {
  if (r_length(args, "dim") == 0) {
    const tl_matrix x = r_matrix(context, args, "x");
    return (tl_features){.n = x.n, .p = x.p, .column = x.column};
  }
  const int *dim = r_integers(args, "dim", 2), *start = r_integers(args, "starts", dim[1] + 1);
  return (tl_features){.n = dim[0],
                       .p = dim[1],
                       .start = start,
                       .row = r_integers(args, "rows", start[dim[1]]),
                       .value = r_doubles(args, "x", start[dim[1]])};
}

static tl_selection r_selection(tl_context *context, SEXP args) {
  const tl_features x = r_features(context, args);
  const double *tame = r_doubles(args, "tame", 2);
  return (tl_selection){x,
                        r_doubles(args, "y", x.n),
                        r_optional_doubles(args, "weights", x.n),
                        r_number(args, "tau"),
                        r_flag(args, "expectile"),
                        r_flag(args, "intercept"),
                        {tame[0], tame[1]}};
}

/* Stores a step as list(columns, coefficients, c(loss, tuning, gap)). */
static void keep_step(tl_context *context, void *steps, int step, const tl_sparse_fit *fit) {
  (void)context;
  SEXP kept = SET_VECTOR_ELT(steps, step, Rf_allocVector(VECSXP, 3));
  int *column = INTEGER(SET_VECTOR_ELT(kept, 0, Rf_allocVector(INTSXP, fit->count)));
  double *coef = REAL(SET_VECTOR_ELT(kept, 1, Rf_allocVector(REALSXP, fit->count)));
  for (int k = 0; k < fit->count; k++) {
    column[k] = fit->column[k] + 1;
    coef[k] = fit->coef[k];
  }
  const double facts[] = {fit->loss, fit->tuning, fit->gap};
  memcpy(REAL(SET_VECTOR_ELT(kept, 2, Rf_allocVector(REALSXP, 3))), facts, sizeof facts);
}

/* The steps on all the rows. With a field `fold`, each fold's losses instead; with `draws`, the
 * coefficients under each column of those weights. */
static SEXP run_sequence(tl_context *context, SEXP args, const tl_selection *model,
                         const tl_sequence *sequence) {
  SEXP result = R_RESULT(context, "steps", "losses", "coefficients");
  if (r_length(args, "draws") > 0) {
    const tl_matrix draws = r_matrix(context, args, "draws");
    if (draws.n != model->x.n) Rf_error("internal error in tauline: weights for other rows");
    double *coef = r_new_doubles(result, "coefficients", model->x.p + 1, draws.p);
    return r_finish(result, tl_refit_draws(context, model, sequence, &draws, coef));
  }
  if (r_length(args, "fold") > 0) {
    const int *fold = r_integers(args, "fold", model->x.n), folds = r_integer(args, "folds");
    double *losses = r_new_doubles(result, "losses", sequence->steps, folds);
    return r_finish(result, tl_cross_validate(context, model, sequence, fold, folds, losses));
  }
  r_set(result, "steps", Rf_allocVector(VECSXP, sequence->steps));
  const tl_fit_sink sink = {keep_step, r_field(result, "steps")};
  return r_finish(result, sequence->run(context, model, sequence->settings, 0, sink));
}

typedef struct {
  tl_penalty penalty;
  tl_grid grid;
  bool factors_by_fold;
} path_settings;

static tl_status run_path(tl_context *context, const tl_selection *model, const void *data,
                          int fold, tl_fit_sink sink) {
  const path_settings *settings = data;
  tl_penalty penalty = settings->penalty;
  if (settings->factors_by_fold) penalty.factor += tl_offset(penalty.groups, fold);
  return tl_path(context, model, &penalty, &settings->grid, sink);
}

static SEXP path(tl_context *context, SEXP args) {
  const tl_selection model = r_selection(context, args);
  const int groups = r_length(args, "group_starts") - 1;
  const bool by_fold = r_length(args, "factors") > groups;
  const R_xlen_t factors = (R_xlen_t)groups * (by_fold ? r_integer(args, "folds") : 1);
  const path_settings settings = {.penalty = {.groups = groups,
                                              .start = r_integers(args, "group_starts", groups + 1),
                                              .member = r_integers(args, "members", model.x.p),
                                              .factor = r_doubles(args, "factors", factors),
                                              .mix = r_number(args, "alpha"),
                                              .standardize = r_flag(args, "standardize"),
                                              .summed = r_flag(args, "summed"),
                                              .shape = (tl_shape)r_integer(args, "shape"),
                                              .concavity = r_number(args, "gamma"),
                                              .knot = r_number(args, "knot"),
                                              .start_unshrunk = r_flag(args, "unshrunk")},
                                  .grid = {.count = r_length(args, "lambda"),
                                           .lambda = r_doubles(args, "lambda", -1),
                                           .relative = r_flag(args, "relative"),
                                           .max_slopes = r_integer(args, "dfmax"),
                                           .gap = r_number(args, "gap"),
                                           .reports_progress = r_length(args, "fold") == 0},
                                  .factors_by_fold = by_fold};
  return run_sequence(context, args, &model,
                      &(tl_sequence){run_path, &settings, settings.grid.count});
}

static tl_status run_subsets(tl_context *context, const tl_selection *model, const void *sizes,
                             int fold, tl_fit_sink sink) {
  (void)fold;
  return tl_best_subsets(context, model, sizes, sink);
}

static SEXP subsets(tl_context *context, SEXP args) {
  const tl_selection model = r_selection(context, args);
  const tl_sizes sizes = {.count = r_length(args, "size"),
                          .size = r_integers(args, "size", -1),
                          .kept = r_length(args, "keep"),
                          .keep = r_integers(args, "keep", -1),
                          .effort = r_number(args, "effort"),
                          .reports_progress = r_length(args, "fold") == 0};
  return run_sequence(context, args, &model, &(tl_sequence){run_subsets, &sizes, sizes.count});
}

static SEXP moments(tl_context *context, SEXP args) {
  const tl_features x = r_features(context, args);
  SEXP result = R_RESULT(context, "mean", "sd");
  tl_moments found;
  const tl_status status =
      tl_features_moments(context, &x, r_optional_doubles(args, "weights", x.n), &found);
  if (status == TL_OK) {
    memcpy(r_new_doubles(result, "mean", x.p, R_VECTOR), found.mean, (size_t)x.p * sizeof(double));
    memcpy(r_new_doubles(result, "sd", x.p, R_VECTOR), found.sd, (size_t)x.p * sizeof(double));
  }
  return r_finish(result, status);
}

static SEXP pivotal(tl_context *context, SEXP args) {
  const tl_features x = r_features(context, args);
  const tl_score_law law = {r_optional_doubles(args, "sizes", x.n), r_doubles(args, "center", x.p),
                            r_doubles(args, "loadings", x.p), r_number(args, "tau")};
  const int draws = r_integer(args, "draws");
  SEXP result = R_RESULT(context, "largest");
  tl_pivotal_draws(context, &x, &law, draws, r_new_doubles(result, "largest", draws, R_VECTOR));
  return r_finish(result, TL_OK);
}

SEXP ffi_path(SEXP args, SEXP runtime) { return r_with_context(path, args, runtime); }
SEXP ffi_subsets(SEXP args, SEXP runtime) { return r_with_context(subsets, args, runtime); }
SEXP ffi_moments(SEXP args, SEXP runtime) { return r_with_context(moments, args, runtime); }
SEXP ffi_pivotal(SEXP args, SEXP runtime) { return r_with_context(pivotal, args, runtime); }
