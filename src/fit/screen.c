#include "fit/screen.h"

#include "fit/approach.h"
#include "fit/direct.h"
#include "fit/sizes.h"
#include "fit/start.h"

#include <string.h>

/* Shares of the rows beyond which a band, or a pilot and its band together, save nothing. */
static const double WIDEST_BAND = 0.6, WIDEST_PILOT = 0.55;
static const double MOST_RESCREENED = 0.8;

static bool worth_screening(const tl_screening *screening) {
  const tl_matrix *x = &screening->problem.x;
  return tl_can_smooth(screening) ? tl_worth_screening(x->n, x->p)
                                  : tl_worth_screening_ties(x->n, x->p);
}

static tl_status solve_part(tl_context *context, const tl_screening *screening, tl_solution *out);

/* Goes on from the vertex in `inner` after `restored` rows have joined the kept ones. */
static tl_status resume(tl_context *context, const tl_split *split, int restored,
                        tl_solution *inner) {
  const tl_screening *kept = &split->kept;
  const tl_matrix *x = &kept->problem.x;
  const double band_rows = tl_fewest_kept(x->p) + 6.0 * restored;
  /* Once most rows are back, screening them could go round in the same way for ever. */
  const bool is_smaller = x->n < MOST_RESCREENED * split->whole->problem.x.n;
  /* Screening again would also rebuild the basis, which costs as much as p^2 / 8 rows. */
  if (!is_smaller || x->n < 4 * band_rows + (double)x->p * x->p / 8 || !worth_screening(kept))
    return tl_solve_by_simplex(context, kept, inner->coef, inner->basis, inner);
  return kept->spread ? solve_part(context, kept, inner)
                      : tl_screen_from_near(context, kept, band_rows, inner);
}

/* If the kept rows have no optimum, the band may only have missed a few small groups. */
static tl_status solve_kept(tl_context *context, tl_split *split, tl_solution *inner) {
  const tl_screening *kept = &split->kept;
  const tl_status status = solve_part(context, kept, inner);
  if (status == TL_OK || tl_split_restore_groups(context, split) == 0) return status;
  /* Smoothing could miss them again, so the simplex takes over as soon as it does with ties. */
  return tl_worth_screening_ties(kept->problem.x.n, kept->problem.x.p)
             ? solve_part(context, kept, inner)
             : tl_solve_directly(context, kept, inner->coef, inner);
}

/* Solves on the kept rows and repairs a few misplaced ones. Fails if the band was too narrow. */
static bool solve_split(tl_context *context, tl_split *split, tl_solution *out) {
  double *dual = out->dual ? TL_NEW(context, double, split->whole->problem.x.n) : NULL;
  tl_solution inner = {.coef = out->coef,
                       .basis = TL_NEW(context, int, split->kept.problem.x.p),
                       .dual = dual,
                       .decide_unique = out->decide_unique};
  tl_status status = solve_kept(context, split, &inner);
  for (int repairs = 0; status == TL_OK; repairs++) {
    out->iterations += inner.iterations;
    const tl_misplaced misplaced = tl_split_check(context, split, out);
    if (misplaced.count == 0) {
      tl_split_finish(split, &inner, misplaced.ties, out);
      return true;
    }
    if (repairs == TL_MAX_REPAIRS || misplaced.count / 2 > split->kept.problem.x.n) break;
    tl_split_restore(context, split, misplaced.rows, misplaced.count);
    inner.iterations = 0;
    status = resume(context, split, misplaced.count, &inner);
  }
  return false;
}

/* On failure, `out->coef` is as it was and `candidates->rows` is at least the number of rows tried.
 */
static bool try_band(tl_context *context, const tl_screening *screening, tl_candidates *candidates,
                     tl_solution *out) {
  const int p = screening->problem.x.p;
  const tl_mark mark = tl_mark_now(context);
  const double *start = TL_CLONE(context, double, out->coef, p);
  tl_split split;
  const bool narrow = tl_split_rows(context, screening, start, candidates, &split);
  const bool solved = narrow && solve_split(context, &split, out);
  if (!solved) memcpy(out->coef, start, (size_t)p * sizeof *start);
  candidates->rows =
      fmax(candidates->rows, narrow ? split.kept.problem.x.n : screening->problem.x.n);
  tl_release(context, mark);
  return solved;
}

/* For when ties have defeated smoothing, perhaps ties too few to show in the head. */
static tl_status solve_with_ties(tl_context *context, tl_screening screening, double tail,
                                 tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  if (!screening.perturbed_y)
    screening.perturbed_y = tl_break_ties(context, screening.problem.y, screening.problem.x.n);
  screening.traits.tied_share = 0;
  const tl_status status = tl_screen_from_afar(context, &screening, tail, out);
  tl_release(context, mark);
  return status;
}

/* A band that fails is drawn again with more care, or widened. In the end it takes all the rows. */
static tl_status solve_in_band(tl_context *context, tl_screening screening,
                               tl_candidates candidates, tl_solution *out) {
  const double widest = WIDEST_BAND * screening.problem.x.n;
  while (candidates.rows < widest) {
    if (try_band(context, &screening, &candidates, out)) return TL_OK;
    const bool smoothed_hastily = candidates.residuals && !screening.traits.is_irregular;
    screening.traits.is_irregular = true;
    screening.traits.tied_share = 0;
    if (smoothed_hastily) return solve_part(context, &screening, out);
    candidates = tl_candidates_round(context, &screening, out->coef, TL_WIDENING * candidates.rows);
  }
  return tl_solve_directly(context, &screening, out->coef, out);
}

static tl_status smooth_and_screen(tl_context *context, const tl_screening *screening, double tail,
                                   tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_candidates candidates;
  tl_status status = tl_approach_by_smoothing(context, screening, tail, out->coef, &candidates);
  if (status == TL_OK)
    status = solve_in_band(context, *screening, candidates, out);
  else if (screening->perturbed_y || (status == TL_NUMERICAL_FAILURE && screening->traits.repeats))
    status = solve_with_ties(context, *screening, tail, out);
  else if (status == TL_NUMERICAL_FAILURE || !screening->is_part)
    status = tl_solve_directly(context, screening, out->coef, out);
  tl_release(context, mark);
  return status;
}

/* For rows that are already few, or already near the plane. */
static tl_status solve_part(tl_context *context, const tl_screening *screening, tl_solution *out) {
  if (!worth_screening(screening)) return tl_solve_directly(context, screening, out->coef, out);
  return tl_can_smooth(screening) ? smooth_and_screen(context, screening, 0.5, out)
                                  : tl_screen_from_afar(context, screening, 0.5, out);
}

tl_status tl_screen_from_near(tl_context *context, const tl_screening *screening, double band_rows,
                              tl_solution *out) {
  const double rows = fmax(band_rows, tl_fewest_kept(screening->problem.x.p));
  if (TL_WIDENING * rows > screening->problem.x.n || screening->perturbed_y)
    return solve_part(context, screening, out);
  return solve_in_band(context, *screening,
                       tl_candidates_round(context, screening, out->coef, rows), out);
}

tl_status tl_screen_from_afar(tl_context *context, const tl_screening *screening, double tail,
                              tl_solution *out) {
  const int n = screening->problem.x.n, p = screening->problem.x.p;
  if (!worth_screening(screening)) return tl_solve_directly(context, screening, out->coef, out);
  const bool smooths = tl_can_smooth(screening);
  const int size = tl_min(tl_pilot_size(n, p), smooths ? n : n / 3);
  const tl_pilot pilot = {size, tail, tl_band_rows_after_pilot(n, p, tail, size), solve_part};
  const bool pilot_pays = pilot.rows_kept + (smooths ? size : 0) < WIDEST_PILOT * n;
  const tl_mark mark = tl_mark_now(context);
  tl_screening seen = *screening;
  tl_candidates candidates;
  tl_status status;
  if (pilot_pays && tl_approach_by_pilot(context, &seen, &pilot, out->coef, &candidates))
    status = solve_in_band(context, seen, candidates, out);
  else if (!smooths)
    status = tl_solve_directly(context, screening, out->coef, out);
  else if (pilot_pays && screening->traits.repeats)
    status = solve_with_ties(context, *screening, tail, out);
  else
    status = smooth_and_screen(context, screening, tail, out);
  tl_release(context, mark);
  return status;
}
