/* Dense fits, for one problem or many quantile levels. */
#include "fit/fit.h"
#include "bridge/bridge.h"
#include "fit/stack.h"

#include <math.h>

static double *column_or_null(double *matrix, int rows, int j) {
  return matrix ? matrix + tl_offset(rows, j) : NULL;
}

static tl_solution *new_solutions(tl_context *context, SEXP args, SEXP result, const tl_matrix *x,
                                  int count) {
  const int n = x->n, p = x->p, columns = count == 1 && r_flag(args, "drop") ? R_VECTOR : count;
  const bool whole = r_flag(args, "residuals");
  double *coef = r_new_doubles(result, "coefficients", p, columns);
  int *basis = r_new_integers(result, "basis", p, columns);
  double *residuals = whole ? r_new_doubles(result, "residuals", n, columns) : NULL;
  double *fitted = r_flag(args, "fitted") ? r_new_doubles(result, "fitted", n, columns) : NULL;
  double *dual = r_flag(args, "dual") ? r_new_doubles(result, "dual", n, columns) : NULL;
  tl_solution *solutions = TL_NEW(context, tl_solution, count);
  for (int k = 0; k < count; k++)
    solutions[k] = (tl_solution){.coef = column_or_null(coef, p, k),
                                 .basis = basis + tl_offset(p, k),
                                 .residuals = column_or_null(residuals, n, k),
                                 .fitted = column_or_null(fitted, n, k),
                                 .dual = column_or_null(dual, n, k),
                                 .decide_unique = whole};
  return solutions;
}

static void pack_solutions(SEXP result, tl_solution *solutions, int count, int p) {
  double *loss = r_new_doubles(result, "loss", count, R_VECTOR);
  int *iterations = r_new_integers(result, "iterations", count, R_VECTOR);
  r_set(result, "unique", Rf_allocVector(LGLSXP, count));
  int *unique = LOGICAL(r_field(result, "unique"));
  for (int k = 0; k < count; k++) {
    tl_solution *solution = &solutions[k];
    loss[k] = solution->residuals ? solution->loss : NA_REAL;
    iterations[k] = solution->iterations;
    unique[k] = solution->unique == TL_UNIQUE_UNKNOWN ? NA_LOGICAL : (int)solution->unique;
    for (int j = 0; j < p; j++) {
      if (isnan(solution->coef[j])) solution->coef[j] = NA_REAL;
      solution->basis[j] = solution->basis[j] < 0 ? NA_INTEGER : solution->basis[j] + 1;
    }
  }
}

static SEXP fit(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  const tl_method method = (tl_method)r_integer(args, "method");
  const int count = tl_max(1, r_length(args, "tau"));
  SEXP result = R_RESULT(context, "coefficients", "basis", "residuals", "fitted", "dual", "loss",
                         "iterations", "unique");
  tl_solution *solutions = new_solutions(context, args, result, &problem.x, count);
  const tl_hint hint = {r_optional_doubles(args, "start", problem.x.p),
                        r_number(args, "crossings")};
  const tl_status status =
      count > 1 ? tl_fit_levels(context, &problem, method, r_doubles(args, "tau", count), count,
                                solutions)
                : tl_fit(context, &problem, method, hint.coef ? &hint : NULL, solutions);
  if (status == TL_OK) pack_solutions(result, solutions, count, problem.x.p);
  return r_finish(result, status);
}

SEXP ffi_fit(SEXP args, SEXP runtime) { return r_with_context(fit, args, runtime); }

static tl_stack r_stack(tl_context *context, SEXP args) {
  const tl_problem rows = r_problem(context, args);
  const int levels = r_length(args, "tau");
  const tl_matrix constraint = r_matrix(context, args, "constraint");
  const tl_stack stack = {.x = rows.x,
                          .y = rows.y,
                          .weight = rows.slopes.weight,
                          .levels = levels,
                          .tau = r_doubles(args, "tau", levels),
                          .level_weight = r_doubles(args, "level_weights", levels),
                          .intercepts = r_flag(args, "intercepts"),
                          .constraint = constraint,
                          .bound = r_doubles(args, "bounds", constraint.n)};
  if (constraint.p != tl_stack_width(&stack))
    Rf_error("internal error in tauline: constraints of the wrong width");
  return stack;
}

static SEXP fit_stack(tl_context *context, SEXP args) {
  const tl_stack stack = r_stack(context, args);
  const int p = tl_stack_width(&stack);
  SEXP result = R_RESULT(context, "coefficients", "residuals", "loss", "iterations");
  tl_solution solution = {.coef = r_new_doubles(result, "coefficients", p, R_VECTOR),
                          .residuals = r_new_doubles(result, "residuals", stack.x.n, stack.levels)};
  const tl_status status = tl_fit_stack(context, &stack, &solution);
  if (status != TL_OK) return r_finish(result, status);
  for (int j = 0; j < p; j++)
    if (isnan(solution.coef[j])) solution.coef[j] = NA_REAL;
  r_set(result, "loss", Rf_ScalarReal(solution.loss));
  r_set(result, "iterations", Rf_ScalarInteger(solution.iterations));
  return r_finish(result, status);
}

SEXP ffi_fit_stack(SEXP args, SEXP runtime) { return r_with_context(fit_stack, args, runtime); }

static SEXP fit_noncrossing(tl_context *context, SEXP args) {
  const tl_stack stack = r_stack(context, args);
  const int p = stack.x.p, levels = stack.levels;
  const tl_separate_fits separate = {r_doubles(args, "separate", (R_xlen_t)p * levels),
                                     r_number(args, "slack"), r_library(args)};
  SEXP result = R_RESULT(context, "coefficients", "residuals", "crossed");
  tl_solution solution = {.coef = r_new_doubles(result, "coefficients", p, levels),
                          .residuals = r_new_doubles(result, "residuals", stack.x.n, levels)};
  bool crossed = false;
  const tl_status status = tl_fit_noncrossing(context, &stack, &separate, &solution, &crossed);
  r_set(result, "crossed", Rf_ScalarLogical(crossed));
  if (!crossed) { /* the separate fits stand, and these were not filled */
    r_set(result, "coefficients", R_NilValue);
    r_set(result, "residuals", R_NilValue);
  }
  return r_finish(result, status);
}

SEXP ffi_fit_noncrossing(SEXP args, SEXP runtime) {
  return r_with_context(fit_noncrossing, args, runtime);
}
