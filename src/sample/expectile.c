/* The equation is piecewise linear, and convex or concave, so after its first step Newton's method
 * moves one way only and ends on the exact root. All levels share each pass over the sample. */
#include "sample/expectile.h"

#include "kernel/dense.h"
#include "kernel/ramp.h"
#include "linalg/pass.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A step that does not halve the distance to the root halves the slope; doubles bound both. */
enum { MOST_PASSES = 5000, PILOT_SIZE = 8192, PILOT_RUN = 8, WORTH_A_PILOT = 16 * PILOT_SIZE };

/* A step below this share of the terms that gave it is rounding error. */
static const double STEP_TOLERANCE = 1e-12;

/* Moves `guess` by one step, and says whether it was the root already. */
static bool newton_step(double tau, const tl_tally *sums, double *guess) {
  const bool rising = tau * sums->excess > (1 - tau) * sums->shortfall;
  const double left_behind = (rising ? 1 - tau : tau) * sums->at;
  const double slope = tau * sums->above + (1 - tau) * sums->below + left_behind;
  const double up = tau * sums->excess / slope, down = (1 - tau) * sums->shortfall / slope;
  const double before = *guess;
  *guess += up - down;
  const double underflow = DBL_MIN / fmin(slope, 1);
  const double noise = 2 * DBL_EPSILON * fabs(before) + STEP_TOLERANCE * fmax(up, down);
  return fabs(up - down) <= noise + underflow;
}

/* Improves the finite guesses in `out` whose levels lie strictly between 0 and 1. */
static tl_status iterate(tl_context *context, const tl_values *sample, const double *levels,
                         int count, double *out) {
  const double **guesses = TL_NEW(context, const double *, count);
  tl_tally *tallies = TL_NEW(context, tl_tally, count);
  int active = 0;
  for (int k = 0; k < count; k++)
    if (levels[k] > 0 && levels[k] < 1) guesses[active++] = out + k;
  for (int pass = 0; active > 0; pass++) {
    if (pass == MOST_PASSES) return TL_ITERATION_LIMIT;
    tl_tally_against(context, sample, &(tl_matrix){1, active, guesses}, tallies);
    int moving = 0;
    for (int j = 0; j < active; j++) {
      const ptrdiff_t k = guesses[j] - out;
      if (!newton_step(levels[k], &tallies[j], &out[k])) guesses[moving++] = guesses[j];
      if (!isfinite(out[k])) return TL_NUMERICAL_FAILURE;
    }
    active = moving;
  }
  return TL_OK;
}

/* Short runs of values from all along the sample. */
static tl_values pilot_of(tl_context *context, const tl_values *sample) {
  double *x = TL_NEW(context, double, PILOT_SIZE);
  double *weight = sample->weight ? TL_NEW(context, double, PILOT_SIZE) : NULL;
  const int stride = sample->n / (PILOT_SIZE / PILOT_RUN);
  for (int k = 0; k < PILOT_SIZE; k++) {
    const int i = k / PILOT_RUN * stride + k % PILOT_RUN;
    x[k] = sample->x[i];
    if (weight) weight[k] = sample->weight[i];
  }
  return (tl_values){PILOT_SIZE, x, weight};
}

tl_status tl_sample_expectiles(tl_context *context, const tl_values *sample,
                               const tl_census *census, const double *levels, int count,
                               double *out) {
  const double least = census->least, greatest = census->greatest,
               middle = least / 2 + greatest / 2;
  for (int k = 0; k < count; k++)
    out[k] = levels[k] == 0 ? least : levels[k] == 1 ? greatest : middle;
  if (!isfinite(middle)) return TL_OK;
  const tl_mark mark = tl_mark_now(context);
  if (sample->n > WORTH_A_PILOT) {
    const tl_values pilot = pilot_of(context, sample);
    double *start = TL_CLONE(context, double, out, count);
    if (iterate(context, &pilot, levels, count, start) == TL_OK)
      memcpy(out, start, (size_t)count * sizeof *out);
  }
  const tl_status status = iterate(context, sample, levels, count, out);
  for (int k = 0; k < count; k++) out[k] = fmin(fmax(out[k], least), greatest);
  tl_release(context, mark);
  return status;
}

typedef struct {
  const tl_values *sample;
  double tau, centre;
} constant_fit;

static void add_losses(tl_context *worker, const void *data, tl_range rows, double *loss) {
  const constant_fit *fit = data;
  const tl_values block = tl_values_in(fit->sample, rows);
  const tl_slopes slopes = tl_quantile_slopes(fit->tau, block.weight);
  const tl_ramp_loss ramp = tl_expectile_loss(&slopes);
  double residuals[TL_BLOCK_ROWS], scores[TL_BLOCK_ROWS], curvatures[TL_BLOCK_ROWS];
  tl_ramp(worker)->rescale(block.n, block.x, fit->centre, 1, residuals);
  tl_ramp(worker)->scores(&ramp, block.n, residuals, scores, curvatures);
  *loss += tl_dense(worker)->dot(block.n, scores, residuals) / 2;
}

double tl_expectile_loss_about(tl_context *context, const tl_values *sample, double tau,
                               double centre) {
  const constant_fit fit = {sample, tau, centre};
  double loss = 0;
  tl_run_pass(context, &(tl_pass){add_losses, &fit, sample->n, TL_BLOCK_ROWS, 4, 1}, &loss);
  return loss;
}
