#include "select/pressure.h"

#include "kernel/dense.h"

#include <math.h>

/* A sketch repays its making over this many passes, if X is too large for the second cache. */
enum { SKETCH_PASSES = 8, SKETCH_ENTRIES = 1 << 17, SKETCH_ROWS = 48 };
/* A gradient below this share of the largest possible is rounding. */
static const double GRADIENT_SLACK = 1e-13;

tl_pressure tl_pressure_new(tl_context *context, const tl_working *working,
                            const tl_penalty *penalty, int passes) {
  const tl_features *x = &working->model->x;
  tl_pressure pressure = {.working = working,
                          .penalty = penalty,
                          .membership = TL_NEW(context, tl_membership, penalty->groups),
                          .value = TL_ZEROS(context, double, penalty->groups),
                          .gradient = TL_NEW(context, double, x->p),
                          .center = TL_NEW(context, double, x->p),
                          .per_scale = TL_NEW(context, double, x->p),
                          .magnitude = TL_NEW(context, double, x->p)};
  for (int j = 0; j < x->p; j++) {
    pressure.center[j] = tl_working_center(working, j);
    pressure.magnitude[j] = tl_working_magnitude(working, j);
    pressure.per_scale[j] = pressure.magnitude[j] > 0 ? 1 / tl_working_scale(working, j) : 0;
  }
  if (x->column && passes >= SKETCH_PASSES && x->n >= SKETCH_ROWS &&
      tl_offset(x->n, x->p) >= SKETCH_ENTRIES)
    pressure.sketch = tl_sketch_new(context, &(tl_matrix){x->n, x->p, x->column});
  return pressure;
}

typedef struct {
  double sum, noise;
  double rough_length; /* the scores' length if the gradient is the sketch's, or else 0 */
} score_sums;

/* Sets a group's pressure, and returns the most that it can truly be. */
static double press(tl_pressure *pressure, int group, score_sums scores) {
  const tl_penalty *penalty = pressure->penalty;
  double squared = 0, doubt = 0;
  for (int k = penalty->start[group]; k < penalty->start[group + 1]; k++) {
    const int j = penalty->member[k];
    const double centred = pressure->gradient[j] - pressure->center[j] * scores.sum;
    const double size = fabs(centred) * pressure->per_scale[j];
    if (size > scores.noise * pressure->magnitude[j]) squared += size * size;
    if (scores.rough_length > 0)
      doubt += pressure->sketch.slack[j] * scores.rough_length * pressure->per_scale[j];
  }
  const double per_factor = 1 / penalty->factor[group];
  pressure->value[group] = sqrt(squared) * per_factor;
  return pressure->value[group] + doubt * per_factor;
}

static void press_exactly(const tl_context *context, tl_pressure *pressure, int group,
                          score_sums scores) {
  const tl_penalty *penalty = pressure->penalty;
  const tl_features *x = &pressure->working->model->x;
  for (int k = penalty->start[group]; k < penalty->start[group + 1]; k++) {
    const int j = penalty->member[k];
    pressure->gradient[j] = tl_dense(context)->dot(x->n, x->column[j], pressure->working->scores);
  }
  press(pressure, group, (score_sums){scores.sum, scores.noise, 0});
}

void tl_pressure_measure(tl_context *context, tl_pressure *pressure, double level) {
  const tl_features *x = &pressure->working->model->x;
  const double *v = pressure->working->scores;
  const bool rough = pressure->sketch.bytes && level > 0;
  if (rough)
    tl_sketch_cross(context, &pressure->sketch, v, pressure->gradient);
  else
    tl_features_cross(context, x, &(tl_matrix){x->n, 1, &v}, &pressure->gradient);
  double sums[2];
  tl_ramp(context)->moments(x->n, v, NULL, 0, sums);
  const score_sums scores = {sums[0], GRADIENT_SLACK * sqrt(x->n * sums[1]),
                             rough ? sqrt(sums[1]) : 0};
  for (int group = 0; group < pressure->penalty->groups; group++) {
    if (pressure->membership[group] == TL_BARRED || pressure->penalty->factor[group] == 0) continue;
    const double most = press(pressure, group, scores);
    if (rough && !(most <= level) && pressure->membership[group] == TL_OUTSIDE)
      press_exactly(context, pressure, group, scores);
  }
}
