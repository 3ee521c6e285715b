#include "fit/screen.h"

#include "fit/approach.h"
#include "fit/direct.h"
#include "fit/sizes.h"
#include "fit/start.h"

#include <string.h>

/* Shares of the rows beyond which a band, or a pilot and its band together, save nothing. */
static const double WIDEST_BAND = 0.6, WIDEST_PILOT = 0.55;
static const double MOST_RESCREENED = 0.8;

static bool worth_screening(const tl_scene *scene) {
  const tl_matrix *x = &scene->problem.x;
  return tl_can_smooth(scene) ? tl_worth_screening(x->n, x->p)
                              : tl_worth_screening_ties(x->n, x->p);
}

static tl_status solve_part(tl_context *context, const tl_scene *scene, tl_solution *out);

/* Goes on from the vertex in `inner` after `restored` rows have joined the kept ones. */
static tl_status resume(tl_context *context, const tl_split *split, int restored,
                        tl_solution *inner) {
  const tl_scene *kept = &split->kept;
  const tl_matrix *x = &kept->problem.x;
  const double doubt = tl_fewest_kept(x->p) + 6.0 * restored;
  /* Once most rows are back, screening them could go round in the same way for ever. */
  const bool is_smaller = x->n < MOST_RESCREENED * split->whole->problem.x.n;
  /* Screening again would also rebuild the basis, which costs as much as p^2 / 8 rows. */
  if (!is_smaller || x->n < 4 * doubt + (double)x->p * x->p / 8 || !worth_screening(kept))
    return tl_solve_by_simplex(context, kept, inner->coef, inner->basis, inner);
  return kept->spread ? solve_part(context, kept, inner)
                      : tl_screen_from_near(context, kept, doubt, inner);
}

/* Solves on the kept rows and repairs a few misplaced ones. Fails if the band was too narrow. */
static bool solve_split(tl_context *context, tl_split *split, tl_solution *out) {
  double *dual = out->dual ? TL_NEW(context, double, split->whole->problem.x.n) : NULL;
  tl_solution inner = {.coef = out->coef,
                       .basis = TL_NEW(context, int, split->kept.problem.x.p),
                       .dual = dual,
                       .decide_unique = out->decide_unique};
  tl_status status = solve_part(context, &split->kept, &inner);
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

/* On failure, `out->coef` is as it was and `doubt->rows` is at least the number of rows tried. */
static bool try_band(tl_context *context, const tl_scene *scene, tl_doubt *doubt,
                     tl_solution *out) {
  const int p = scene->problem.x.p;
  const tl_mark mark = tl_mark_now(context);
  const double *start = TL_CLONE(context, double, out->coef, p);
  tl_split split;
  const bool narrow = tl_split_rows(context, scene, start, doubt, &split);
  const bool solved = narrow && solve_split(context, &split, out);
  if (!solved) memcpy(out->coef, start, (size_t)p * sizeof *start);
  doubt->rows = fmax(doubt->rows, narrow ? split.kept.problem.x.n : scene->problem.x.n);
  tl_release(context, mark);
  return solved;
}

/* For when ties have defeated smoothing, perhaps ties too few to show in the head. */
static tl_status solve_with_ties(tl_context *context, tl_scene scene, double tail,
                                 tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  if (!scene.guide) scene.guide = tl_break_ties(context, scene.problem.y, scene.problem.x.n);
  scene.traits.tied_share = 0;
  const tl_status status = tl_screen_from_afar(context, &scene, tail, out);
  tl_release(context, mark);
  return status;
}

/* A band that fails is drawn again with more care, or widened. In the end it takes all the rows. */
static tl_status solve_in_band(tl_context *context, tl_scene scene, tl_doubt doubt,
                               tl_solution *out) {
  const double widest = WIDEST_BAND * scene.problem.x.n;
  while (doubt.rows < widest) {
    if (try_band(context, &scene, &doubt, out)) return TL_OK;
    const bool smoothed_hastily = doubt.residuals && !scene.traits.is_awkward;
    scene.traits.is_awkward = true;
    scene.traits.tied_share = 0;
    if (smoothed_hastily) return solve_part(context, &scene, out);
    doubt = tl_doubt_round(context, &scene, out->coef, TL_WIDENING * doubt.rows);
  }
  return tl_solve_directly(context, &scene, out->coef, out);
}

static tl_status smooth_and_screen(tl_context *context, const tl_scene *scene, double tail,
                                   tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_doubt doubt;
  tl_status status = tl_approach_by_smoothing(context, scene, tail, out->coef, &doubt);
  if (status == TL_OK)
    status = solve_in_band(context, *scene, doubt, out);
  else if (scene->guide || (status == TL_NUMERICAL_FAILURE && scene->traits.repeats))
    status = solve_with_ties(context, *scene, tail, out);
  else if (status == TL_NUMERICAL_FAILURE || !scene->is_part)
    status = tl_solve_directly(context, scene, out->coef, out);
  tl_release(context, mark);
  return status;
}

/* For rows that are already few, or already near the plane. */
static tl_status solve_part(tl_context *context, const tl_scene *scene, tl_solution *out) {
  if (!worth_screening(scene)) return tl_solve_directly(context, scene, out->coef, out);
  return tl_can_smooth(scene) ? smooth_and_screen(context, scene, 0.5, out)
                              : tl_screen_from_afar(context, scene, 0.5, out);
}

tl_status tl_screen_from_near(tl_context *context, const tl_scene *scene, double doubt,
                              tl_solution *out) {
  const double rows = fmax(doubt, tl_fewest_kept(scene->problem.x.p));
  if (TL_WIDENING * rows > scene->problem.x.n || scene->guide)
    return solve_part(context, scene, out);
  return solve_in_band(context, *scene, tl_doubt_round(context, scene, out->coef, rows), out);
}

tl_status tl_screen_from_afar(tl_context *context, const tl_scene *scene, double tail,
                              tl_solution *out) {
  const int n = scene->problem.x.n, p = scene->problem.x.p;
  if (!worth_screening(scene)) return tl_solve_directly(context, scene, out->coef, out);
  const bool smooths = tl_can_smooth(scene);
  const int size = tl_min(tl_pilot_size(n, p), smooths ? n : n / 3);
  const tl_pilot pilot = {size, tail, tl_doubt_after_pilot(n, p, tail, size), solve_part};
  const bool pilot_pays = pilot.rows_kept + (smooths ? size : 0) < WIDEST_PILOT * n;
  const tl_mark mark = tl_mark_now(context);
  tl_scene seen = *scene;
  tl_doubt doubt;
  tl_status status;
  if (pilot_pays && tl_approach_by_pilot(context, &seen, &pilot, out->coef, &doubt))
    status = solve_in_band(context, seen, doubt, out);
  else if (!smooths)
    status = tl_solve_directly(context, scene, out->coef, out);
  else if (pilot_pays && scene->traits.repeats)
    status = solve_with_ties(context, *scene, tail, out);
  else
    status = smooth_and_screen(context, scene, tail, out);
  tl_release(context, mark);
  return status;
}
