#include "select/gradients.h"

#include "kernel/dense.h"

#include <math.h>

/* A sketch pays off after this many passes, if X is too large for the L2 cache. */
enum { SKETCH_PASSES = 8, SKETCH_ENTRIES = 1 << 17, SKETCH_ROWS = 48 };
/* A gradient below this share of the largest possible is rounding. */
static const double GRADIENT_SLACK = 1e-13;

tl_gradients tl_gradients_new(tl_context *context, const tl_working *working,
                              const tl_penalty *penalty, int passes) {
  const tl_features *x = &working->model->x;
  tl_gradients gradients = {.working = working,
                            .penalty = penalty,
                            .membership = TL_NEW(context, tl_membership, penalty->groups),
                            .norm = TL_ZEROS(context, double, penalty->groups),
                            .gradient = TL_NEW(context, double, x->p),
                            .center = TL_NEW(context, double, x->p),
                            .per_scale = TL_NEW(context, double, x->p),
                            .magnitude = TL_NEW(context, double, x->p)};
  for (int j = 0; j < x->p; j++) {
    gradients.center[j] = tl_working_center(working, j);
    gradients.magnitude[j] = tl_working_magnitude(working, j);
    gradients.per_scale[j] = gradients.magnitude[j] > 0 ? 1 / tl_working_scale(working, j) : 0;
  }
  if (x->column && passes >= SKETCH_PASSES && x->n >= SKETCH_ROWS &&
      tl_offset(x->n, x->p) >= SKETCH_ENTRIES)
    gradients.sketch = tl_sketch_new(context, &(tl_matrix){x->n, x->p, x->column});
  return gradients;
}

typedef struct {
  double sum, noise;
  double rough_length; /* the scores' length if the gradient is the sketch's, or else 0 */
} score_sums;

/* Sets a group's norm, and returns an upper bound on it that allows for the sketch's error. */
static double set_norm(tl_gradients *gradients, int group, score_sums scores) {
  const tl_penalty *penalty = gradients->penalty;
  double squared = 0, error = 0;
  for (int k = penalty->start[group]; k < penalty->start[group + 1]; k++) {
    const int j = penalty->member[k];
    const double centred = gradients->gradient[j] - gradients->center[j] * scores.sum;
    const double size = fabs(centred) * gradients->per_scale[j];
    if (size > scores.noise * gradients->magnitude[j]) squared += size * size;
    if (scores.rough_length > 0)
      error += gradients->sketch.slack[j] * scores.rough_length * gradients->per_scale[j];
  }
  const double per_factor = 1 / penalty->factor[group];
  gradients->norm[group] = sqrt(squared) * per_factor;
  return gradients->norm[group] + error * per_factor;
}

static void set_exact_norm(const tl_context *context, tl_gradients *gradients, int group,
                           score_sums scores) {
  const tl_penalty *penalty = gradients->penalty;
  const tl_features *x = &gradients->working->model->x;
  for (int k = penalty->start[group]; k < penalty->start[group + 1]; k++) {
    const int j = penalty->member[k];
    gradients->gradient[j] = tl_dense(context)->dot(x->n, x->column[j], gradients->working->scores);
  }
  set_norm(gradients, group, (score_sums){scores.sum, scores.noise, 0});
}

void tl_gradients_measure(tl_context *context, tl_gradients *gradients, double level) {
  const tl_features *x = &gradients->working->model->x;
  const double *v = gradients->working->scores;
  const bool rough = gradients->sketch.bytes && level > 0;
  if (rough)
    tl_sketch_cross(context, &gradients->sketch, v, gradients->gradient);
  else
    tl_features_cross(context, x, &(tl_matrix){x->n, 1, &v}, &gradients->gradient);
  double sums[2];
  tl_ramp(context)->moments(x->n, v, NULL, 0, sums);
  const score_sums scores = {sums[0], GRADIENT_SLACK * sqrt(x->n * sums[1]),
                             rough ? sqrt(sums[1]) : 0};
  for (int group = 0; group < gradients->penalty->groups; group++) {
    if (gradients->membership[group] == TL_BARRED || gradients->penalty->factor[group] == 0)
      continue;
    const double most = set_norm(gradients, group, scores);
    if (rough && !(most <= level) && gradients->membership[group] == TL_OUTSIDE)
      set_exact_norm(context, gradients, group, scores);
  }
}
