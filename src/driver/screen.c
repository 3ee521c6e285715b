#include "driver/screen.h"

#include "driver/direct.h"
#include "driver/leverage.h"
#include "linalg/matrix.h"
#include "solver/band.h"
#include "solver/interior.h"
#include "solver/sample.h"
#include "solver/smooth.h"

#include <math.h>
#include <string.h>

enum { MAX_REPAIRS = 8, SMOOTHING_STEPS = 24 };
static const double WIDENING = 3;

static double fewest_kept(int p) { return 4 * p + 30; }

bool tl_worth_screening(const tl_matrix *x) { return x->p > 0 && x->n > 8 * x->p + 150; }

/* With ties there is no smoothing to narrow the band quickly, so the simplex takes over sooner. */
static bool worth_screening(const tl_scene *scene) {
  const tl_matrix *x = &scene->problem.x;
  if (scene->guide) return x->n > 50 * x->p + 500;
  return tl_worth_screening(x);
}

/* Rows to keep when a row's rank among the residuals is uncertain by `error` rows: so many standard
 * errors on both sides that a repair, which costs another pass, is unlikely. */
static double rows_to_keep(const tl_matrix *x, double error) {
  const double margin = 1.9 + 0.22 * log(error + 1);
  return fmax(fewest_kept(x->p), 2 * margin * error);
}

static int pilot_size(const tl_matrix *x) {
  return (int)fmin(x->n, 2 * cbrt((double)x->n * x->n * x->p));
}

/* A sample quantile's variance, with a floor for tails of only a few sampled rows. */
static double doubt_after(const tl_matrix *x, double tail, int sampled) {
  const double share = fmin(0.5, tail + 2.0 * x->p / sampled);
  return rows_to_keep(x, x->n * sqrt(share * (1 - share) * x->p / sampled));
}

double tl_doubt_after_pilot(const tl_matrix *x, double tail) {
  return doubt_after(x, tail, pilot_size(x));
}

static tl_scene sample_scene(tl_context *context, const tl_scene *scene, const tl_sample *sample) {
  tl_problem guided = scene->problem;
  if (scene->guide) guided.y = scene->guide;
  const tl_problem part = tl_sample_problem(context, &guided, sample);
  return (tl_scene){part, tl_vector_rows(context, scene->spread, sample->rows, sample->count),
                    scene->guide ? part.y : NULL, true};
}

static tl_band band_from_sample(tl_context *context, const tl_scene *scene, const double *coef,
                                double doubt) {
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix *x = &scene->problem.x;
  const tl_sample sample =
      tl_sample_rows(context, &scene->problem, NULL, (int)fmin(x->n, 40.0 * x->n / doubt));
  const tl_scene part = sample_scene(context, scene, &sample);
  double *residual = TL_NEW(context, double, sample.count);
  tl_matrix_combine(context, &part.problem.x, -1, coef, part.problem.y, residual);
  const tl_residuals rows = {sample.count, x->p, residual, part.spread, sample.inflation};
  const tl_band band = tl_band_holding(context, &rows, doubt);
  tl_release(context, mark);
  return band;
}

static tl_status narrow(tl_context *context, const tl_scene *scene, double tail, tl_solution *out);

/* Goes on from the vertex in `inner` after `restored` rows have joined the kept ones. */
static tl_status resume(tl_context *context, const tl_scene *kept, int restored,
                        tl_solution *inner) {
  const tl_matrix *x = &kept->problem.x;
  const double doubt = fewest_kept(x->p) + 6.0 * restored;
  if (x->n < 4 * doubt + (double)x->p * x->p / 8 || !worth_screening(kept))
    return tl_solve_by_simplex(context, &kept->problem, inner->coef, inner->basis, inner);
  return kept->guide || kept->spread ? narrow(context, kept, 0.5, inner)
                                     : tl_screen_from_near(context, kept, doubt, inner);
}

/* Solves on the kept rows and repairs a few misplaced ones. TL_UNBOUNDED: the band was too narrow.
 */
static tl_status solve_split(tl_context *context, tl_split *split, tl_solution *out) {
  const int p = split->kept.problem.x.p;
  tl_solution inner = {.coef = out->coef,
                       .basis = TL_NEW(context, int, p),
                       .dual =
                           out->dual ? TL_NEW(context, double, split->whole->problem.x.n) : NULL,
                       .decide_unique = out->decide_unique};
  tl_status status = narrow(context, &split->kept, 0.5, &inner);
  for (int repairs = 0; status == TL_OK; repairs++) {
    out->iterations += inner.iterations;
    const tl_misplaced misplaced = tl_split_check(context, split, out);
    if (misplaced.count == 0) {
      tl_split_finish(split, &inner, misplaced.ties, out);
      return TL_OK;
    }
    if (repairs == MAX_REPAIRS || misplaced.count > 2 * split->kept.problem.x.n)
      return TL_UNBOUNDED;
    tl_split_restore(context, split, misplaced.rows, misplaced.count);
    inner.iterations = 0;
    status = resume(context, &split->kept, misplaced.count, &inner);
  }
  return status;
}

/* Widens the band until it works, and in the end takes all the rows. */
static tl_status solve_in_band(tl_context *context, const tl_scene *scene, tl_band band,
                               double doubt, tl_solution *out) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const double *start = TL_CLONE(context, double, out->coef, x->p);
  const tl_mark attempt = tl_mark_now(context);
  tl_status status = TL_UNBOUNDED;
  while (doubt < 0.6 * x->n && status != TL_OK) {
    tl_split split;
    if (!tl_split_rows(context, scene, start, band, (int)doubt, &split)) break;
    status = solve_split(context, &split, out);
    if (status != TL_OK) {
      doubt = WIDENING * fmax(doubt, split.kept.problem.x.n);
      tl_release(context, attempt);
      memcpy(out->coef, start, (size_t)x->p * sizeof *start);
      band = band_from_sample(context, scene, start, doubt);
    }
  }
  if (status != TL_OK) status = tl_solve_directly(context, &scene->problem, start, out);
  tl_release(context, mark);
  return status;
}

tl_status tl_screen_from_near(tl_context *context, const tl_scene *scene, double doubt,
                              tl_solution *out) {
  doubt = fmax(doubt, fewest_kept(scene->problem.x.p));
  if (3 * doubt > scene->problem.x.n || scene->guide) return narrow(context, scene, 0.5, out);
  return solve_in_band(context, scene, band_from_sample(context, scene, out->coef, doubt), doubt,
                       out);
}

/* An approximate fit of some rows, kept to size the band from. */
typedef struct {
  tl_solution fit;
  tl_curvature curvature; /* if it was smoothed */
} estimate;

static estimate new_estimate(tl_context *context, const tl_matrix *x, const double *start) {
  return (estimate){.fit = {.coef = TL_CLONE(context, double, start, x->p),
                            .residuals = TL_NEW(context, double, x->n)}};
}

/* Smooths over about `band_rows` rows. Stopping short of convergence is no failure. */
static tl_status smooth(tl_context *context, const tl_scene *scene, double band_rows,
                        estimate *out) {
  const int p = scene->problem.x.p;
  /* Iterating further would gain less than smoothing itself loses. */
  const tl_smooth_settings settings = {.band_rows = band_rows,
                                       .spread = scene->spread,
                                       .tolerance = 0.3 * sqrt(p / band_rows),
                                       .max_steps = SMOOTHING_STEPS,
                                       .curvature = &out->curvature};
  const tl_status status = tl_smooth_fit(context, &scene->problem, &settings, &out->fit);
  if (status != TL_OK && status != TL_ITERATION_LIMIT) return status;
  return out->curvature.whitening.rank == p ? TL_OK : TL_RANK_DEFICIENT;
}

/* With many columns pivots are dear, and a few interior-point steps on the rows in the band leave
 * few to do. Moves `coef`, and narrows the band and the doubt to match. */
static void centre(tl_context *context, const tl_scene *scene, double *coef, tl_band *band,
                   double *doubt) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const tl_interior_settings settings = {.start = coef, .gap = 1e-2, .max_iterations = 20};
  estimate central = new_estimate(context, x, coef);
  tl_split split;
  if (tl_split_rows(context, scene, coef, *band, (int)*doubt, &split) &&
      tl_interior_solve(context, &split.kept.problem, &settings, &central.fit) == TL_OK) {
    memcpy(coef, central.fit.coef, (size_t)x->p * sizeof *coef);
    tl_matrix_combine(context, x, -1, coef, scene->problem.y, central.fit.residuals);
    *doubt = 1.6 * x->p;
    *band = tl_band_holding(
        context, &(tl_residuals){x->n, x->p, central.fit.residuals, scene->spread, NULL}, *doubt);
  }
  tl_release(context, mark);
}

/* Smoothing over k rows moves a row's rank by about 0.4 sqrt(k p). */
static tl_status smooth_and_screen(tl_context *context, const tl_scene *scene, double tail,
                                   tl_solution *out) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const double band_rows = fmax(3 * x->p + 10, fmin(1 / 6, tail) * x->n);
  double doubt = rows_to_keep(x, 0.4 * sqrt(band_rows * x->p));
  estimate near = new_estimate(context, x, out->coef);
  tl_status status = smooth(context, scene, band_rows, &near);
  if (status == TL_OK) {
    tl_scene revised = *scene;
    if (scene->spread)
      revised.spread = tl_revised_spread(context, x, scene->spread, &near.curvature, false);
    memcpy(out->coef, near.fit.coef, (size_t)x->p * sizeof *out->coef);
    const tl_residuals rows = {x->n, x->p, near.fit.residuals, revised.spread, NULL};
    tl_band band = tl_band_holding(context, &rows, doubt);
    const tl_matrix kept = {(int)doubt, x->p, NULL};
    if (tl_interior_pays(kept.n, kept.p) && !tl_worth_screening(&kept))
      centre(context, &revised, out->coef, &band, &doubt);
    status = solve_in_band(context, &revised, band, doubt, out);
  } else if (status == TL_NUMERICAL_FAILURE || !scene->is_part) {
    status = tl_solve_directly(context, &scene->problem, out->coef, out);
  }
  tl_release(context, mark);
  return status;
}

/* For rows that are already few, or already near the plane. */
static tl_status narrow(tl_context *context, const tl_scene *scene, double tail, tl_solution *out) {
  if (!worth_screening(scene)) return tl_solve_directly(context, &scene->problem, out->coef, out);
  return scene->guide ? tl_screen_from_afar(context, scene, tail, out)
                      : smooth_and_screen(context, scene, tail, out);
}

/* Smoothing cannot find a plane that many rows lie on, so with ties the pilot is solved exactly. */
static tl_status fit_pilot(tl_context *context, const tl_scene *pilot, double band_share,
                           estimate *out) {
  const tl_matrix *x = &pilot->problem.x;
  if (pilot->guide) return narrow(context, pilot, 0.5, &out->fit);
  return smooth(context, pilot, fmax(5 * x->p + 10, band_share * x->n), out);
}

typedef struct {
  int size;
  double tail, doubt; /* doubt: the rows to keep afterwards */
} pilot_plan;

/* Moves `coef` to a pilot fit, and finds the band round it. May revise the scene's spread. */
static bool follow_pilot(tl_context *context, tl_scene *scene, pilot_plan plan, double *coef,
                         tl_band *band) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const tl_sample sample = tl_sample_rows(context, &scene->problem, scene->spread, plan.size);
  tl_scene pilot = sample_scene(context, scene, &sample);
  estimate rough = new_estimate(context, &pilot.problem.x, coef);
  const bool fitted = fit_pilot(context, &pilot, fmin(fmin(0.2, 2 * plan.doubt / x->n), plan.tail),
                                &rough) == TL_OK;
  const bool revised = fitted && !scene->guide &&
                       tl_density_varies(context, &pilot.problem.x, pilot.spread, &rough.curvature);
  if (revised) {
    scene->spread = tl_revised_spread(context, x, scene->spread, &rough.curvature, true);
    pilot.spread = tl_vector_rows(context, scene->spread, sample.rows, sample.count);
  }
  if (fitted) {
    memcpy(coef, rough.fit.coef, (size_t)x->p * sizeof *coef);
    const tl_residuals rows = {sample.count, x->p, rough.fit.residuals, pilot.spread,
                               sample.inflation};
    *band = tl_band_holding(context, &rows, plan.doubt);
  }
  if (!revised) tl_release(context, mark);
  return fitted;
}

tl_status tl_screen_from_afar(tl_context *context, const tl_scene *scene, double tail,
                              tl_solution *out) {
  const tl_matrix *x = &scene->problem.x;
  const int size = scene->guide ? tl_min(pilot_size(x), x->n / 3) : pilot_size(x);
  const double doubt = doubt_after(x, tail, size);
  const bool pilot_pays =
      worth_screening(scene) && (scene->guide ? doubt < 0.5 * x->n : size + doubt < 0.55 * x->n);
  const tl_mark mark = tl_mark_now(context);
  tl_scene seen = *scene;
  tl_band band;
  tl_status status;
  if (pilot_pays && follow_pilot(context, &seen, (pilot_plan){size, tail, doubt}, out->coef, &band))
    status = solve_in_band(context, &seen, band, doubt, out);
  else if (!scene->guide && worth_screening(scene))
    status = smooth_and_screen(context, scene, tail, out);
  else
    status = tl_solve_directly(context, &scene->problem, out->coef, out);
  tl_release(context, mark);
  return status;
}

bool tl_split_for_levels(tl_context *context, tl_scene *scene, double tau, double span,
                         double *coef, tl_split *out) {
  const tl_matrix *x = &scene->problem.x;
  const double tail = fmin(tau, 1 - tau);
  const int size = pilot_size(x);
  /* Planes of different levels are not parallel, so the band is wider than their share of rows. */
  const pilot_plan plan = {size, tail, 1.3 * span * x->n + doubt_after(x, tail + span / 2, size)};
  tl_band band;
  return plan.doubt < 0.45 * x->n && follow_pilot(context, scene, plan, coef, &band) &&
         tl_split_rows(context, scene, coef, band, (int)plan.doubt, out);
}
