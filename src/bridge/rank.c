/* Rank scores and the inversion of the rank test. */
#include "infer/rank.h"
#include "bridge/bridge.h"

static SEXP rank_invert(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  const int p = problem.x.p;
  int *basis = TL_CLONE(context, int, r_integers(args, "basis", p), p);
  for (int j = 0; j < p; j++) basis[j]--;
  const tl_rank_test test = {.problem = problem,
                             .coef = r_doubles(args, "coef", p),
                             .basis = basis,
                             .critical = r_doubles(args, "critical", p),
                             .resolution = r_doubles(args, "resolution", p),
                             .bounds_only = r_flag(args, "bounds_only")};
  tl_rank_end *ends = TL_ZEROS(context, tl_rank_end, 2 * p);
  const tl_status status = tl_rank_invert(context, &test, ends);

  SEXP result = R_RESULT(context, "bounds", "statistics");
  double *bounds = r_new_doubles(result, "bounds", p, 4);
  double *statistics = r_new_doubles(result, "statistics", p, 4);
  for (int column = 0; column < 4; column++) {
    const int upper = column / 2, outer = column == 0 || column == 3;
    for (int j = 0; j < p; j++) {
      bounds[column * p + j] = ends[2 * j + upper].coef[outer];
      statistics[column * p + j] = ends[2 * j + upper].statistic[outer];
    }
  }
  return r_finish(result, status);
}

SEXP ffi_rank_invert(SEXP args, SEXP runtime) { return r_with_context(rank_invert, args, runtime); }

static void pack_path(SEXP result, const tl_rank_path *path, int p) {
  double *from = r_new_doubles(result, "from", path->steps, R_VECTOR);
  double *to = r_new_doubles(result, "to", path->steps, R_VECTOR);
  double *fall = r_new_doubles(result, "fall", p, path->steps);
  int *rows = r_new_integers(result, "rows", p, path->steps);
  for (int k = 0; k < path->steps; k++) {
    from[k] = path->from[k];
    to[k] = path->to[k];
  }
  for (size_t k = 0; k < tl_offset(p, path->steps); k++) {
    fall[k] = path->fall[k];
    rows[k] = path->rows[k] + 1;
  }
}

static SEXP rank_scores(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  SEXP result = R_RESULT(context, "start", "from", "to", "fall", "rows");
  double *start = r_new_doubles(result, "start", problem.x.n, R_VECTOR);
  tl_rank_path path;
  const tl_status status = tl_rank_scores(context, &problem, r_number(args, "to"), start, &path);
  if (status == TL_OK) pack_path(result, &path, problem.x.p);
  return r_finish(result, status);
}

SEXP ffi_rank_scores(SEXP args, SEXP runtime) { return r_with_context(rank_scores, args, runtime); }
