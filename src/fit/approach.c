#include "fit/approach.h"

#include "fit/direct.h"
#include "fit/leverage.h"
#include "fit/sizes.h"
#include "linalg/matrix.h"
#include "solver/band.h"
#include "solver/smooth.h"
#include "solver/subsample.h"

#include <string.h>

enum { SMOOTHING_STEPS = 24, CONFIRMING_STEPS = 6, SAMPLED_IN_BAND = 40 };
/* The rows a column that the interior point leaves in doubt. */
static const double DOUBT_AFTER_CENTRING = 1.75;

/* An approximate fit of some rows. */
typedef struct {
  tl_solution fit;
  tl_whitening curvature; /* if smoothing needed more than the gauge; else of rank 0 */
} estimate;

static estimate new_estimate(tl_context *context, const tl_matrix *x, const double *start) {
  return (estimate){.fit = {.coef = TL_CLONE(context, double, start, x->p),
                            .residuals = TL_NEW(context, double, x->n)}};
}

/* `inflation` is NULL unless the scene is a sample. */
static tl_doubt doubt_among(const tl_context *context, const tl_scene *scene,
                            const double *residuals, const double *inflation, double rows) {
  const tl_residuals all = {scene->problem.x.n, scene->problem.x.p, residuals, scene->spread,
                            inflation};
  return (tl_doubt){tl_band_holding(context, &all, rows), rows, NULL};
}

static tl_scene sample_scene(tl_context *context, const tl_scene *scene, const tl_sample *sample) {
  tl_problem guided = scene->problem;
  if (scene->guide) guided.y = scene->guide;
  const tl_problem part = tl_sample_problem(context, &guided, sample);
  return (tl_scene){part, tl_vector_rows(context, scene->spread, sample->rows, sample->count),
                    scene->guide ? part.y : NULL, scene->traits, true};
}

tl_doubt tl_doubt_round(tl_context *context, const tl_scene *scene, const double *coef,
                        double rows) {
  const tl_mark mark = tl_mark_now(context);
  const int size = (int)(scene->problem.x.n * fmin(1, SAMPLED_IN_BAND / rows));
  const tl_sample sample = tl_sample_rows(context, &scene->problem, NULL, tl_max(size, 1));
  const tl_scene part = sample_scene(context, scene, &sample);
  double *residuals = TL_NEW(context, double, sample.count);
  tl_matrix_combine(context, &part.problem.x, -1, coef, part.problem.y, residuals);
  const tl_doubt doubt = doubt_among(context, &part, residuals, sample.inflation, rows);
  tl_release(context, mark);
  return doubt;
}

/* Stopping short of convergence is no failure, unless ties are the likely cause, or the columns are
 * so many that a failed band costs more than the interior point on all the rows. */
static tl_status smooth(tl_context *context, const tl_scene *scene, double band_rows,
                        estimate *out) {
  const int p = scene->problem.x.p;
  const bool strict = scene->traits.repeats || tl_interior_pays(scene->problem.x.n, p);

  tl_problem guided = scene->problem;
  if (scene->guide) {
    guided.y = scene->guide;
    band_rows = fmin(band_rows, scene->traits.tied_share * guided.x.n / 2); /* among the ties */
  }
  /* Iterating further would gain less than smoothing itself loses. */
  const tl_smooth_settings settings = {
      .band_rows = band_rows,
      .spread = scene->spread,
      .tolerance = (scene->traits.is_awkward ? 0.5 : 1) * sqrt(p / band_rows),
      .max_steps = scene->guide ? CONFIRMING_STEPS : (strict ? 1 : 2) * SMOOTHING_STEPS,
      .gauge = scene->traits.is_awkward ? NULL : scene->traits.gauge,
      .curvature = &out->curvature};
  const tl_status status = tl_smooth_fit(context, &guided, &settings, &out->fit);
  if (status == TL_ITERATION_LIMIT && strict) return TL_NUMERICAL_FAILURE;
  if (status != TL_OK && status != TL_ITERATION_LIMIT) return status;
  return out->curvature.rank == 0 || out->curvature.rank == p ? TL_OK : TL_RANK_DEFICIENT;
}

/* With many columns pivots are dear, and a few interior-point steps on the rows in doubt leave few
 * to do. */
static void centre(tl_context *context, const tl_scene *scene, double *coef, double *residuals,
                   tl_doubt *doubt) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  tl_split split;
  const tl_interior_settings settings = {.start = coef, .gap = TL_CENTRING_GAP};
  const double *central = NULL;
  if (tl_split_rows(context, scene, coef, doubt, &split))
    central =
        tl_central_point(context, &split.kept.problem, tl_whitening_of(scene), settings, NULL);
  const bool centred = central != NULL;
  if (centred) {
    memcpy(coef, central, (size_t)x->p * sizeof *coef);
    tl_matrix_combine(context, x, -1, coef, scene->problem.y, residuals);
  }
  tl_release(context, mark);
  *doubt = doubt_among(context, scene, residuals, NULL,
                       centred ? DOUBT_AFTER_CENTRING * x->p : fmin(x->n, 2 * doubt->rows));
  doubt->residuals = residuals;
}

tl_status tl_approach_by_smoothing(tl_context *context, const tl_scene *scene, double tail,
                                   double *coef, tl_doubt *out) {
  const tl_matrix *x = &scene->problem.x;
  const double band_rows = tl_smoothed_rows(x->n, x->p, tail);
  estimate near = new_estimate(context, x, coef);
  const tl_mark mark = tl_mark_now(context);
  const tl_status status = smooth(context, scene, band_rows, &near);
  if (status != TL_OK) return status;
  memcpy(coef, near.fit.coef, (size_t)x->p * sizeof *coef);
  *out = doubt_among(context, scene, near.fit.residuals, NULL,
                     (1 + scene->traits.extra_doubt) * tl_doubt_after_smoothing(x->p, band_rows));
  out->residuals = near.fit.residuals;
  tl_release(context, mark);
  const int kept = (int)out->rows;
  /* Rare rows defeat centring. */
  if (!scene->spread && tl_interior_pays(kept, x->p) && !tl_worth_screening(kept, x->p))
    centre(context, scene, coef, near.fit.residuals, out);
  return TL_OK;
}

bool tl_approach_by_pilot(tl_context *context, tl_scene *scene, const tl_pilot *pilot, double *coef,
                          tl_doubt *out) {
  const tl_matrix *x = &scene->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const tl_sample sample = tl_sample_rows(context, &scene->problem, scene->spread, pilot->size);
  tl_scene part = sample_scene(context, scene, &sample);
  estimate rough = new_estimate(context, &part.problem.x, coef);
  const double band_rows =
      tl_smoothed_pilot_rows(sample.count, x->p, pilot->tail, pilot->rows_kept / x->n);
  const bool fitted =
      (tl_can_smooth(scene) ? smooth(context, &part, band_rows, &rough)
                            : pilot->solve_exactly(context, &part, &rough.fit)) == TL_OK;
  const bool revised = fitted && !scene->guide && !scene->spread && rough.curvature.rank > 0 &&
                       tl_density_varies(context, &part.problem.x, &rough.curvature);
  if (revised) {
    scene->traits.is_awkward = true;
    scene->spread = tl_row_spread(context, x, &rough.curvature);
    part.spread = tl_vector_rows(context, scene->spread, sample.rows, sample.count);
  }
  if (fitted) {
    memcpy(coef, rough.fit.coef, (size_t)x->p * sizeof *coef);
    *out = doubt_among(context, &part, rough.fit.residuals, sample.inflation,
                       (1 + scene->traits.extra_doubt) * pilot->rows_kept);
  }
  if (!revised) tl_release(context, mark);
  return fitted;
}
