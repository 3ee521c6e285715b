/* The method of multipliers on a working set (Rockafellar 1976). Each kink, of the check loss or of
 * a norm, is rounded about its multiplier; Newton's method solves the rounded problem; and its
 * gradients are the next multipliers, which also bound the optimum from below. */
#include "kernel/dense.h"
#include "kernel/ramp.h"
#include "linalg/matrix.h"
#include "select/working.h"
#include "solver/newton.h"

#include <string.h>

enum { MAX_ROUNDS = 80 };

/* The check loss is first rounded over this share of its natural width, and then ever less. */
static const double FIRST_WIDTH = 0.3, NARROWING = 0.2, LEAST_WIDTH = 1e-7;
/* A kink's stiffness, as a multiple of the largest curvature that the loss can give its columns. */
static const double FIRST_STIFFNESS = 1, STIFFENING = 100, MOST_STIFFNESS = 1e8;
/* The expectile loss has no kinks, and a round or two more reach the limits of rounding. */
static const double EXPECTILE_GAP = 1e-13;
/* Newton's tolerance, relative to the weakest penalty: a share of the last gap, tightened each
 * round. */
static const double GRADIENT_SHARE = 0.01, LOOSEST = 1e-2, TIGHTENING = 0.2, TIGHTEST = 1e-14;

/* The clipping bound grows by this factor if the fit comes near a clipped row. */
static const double REACH_GROWTH = 100;

typedef struct {
  tl_newton newton;
  tl_envelope envelope;
  double *shift;            /* n: the rows' multipliers, for each unit of weight */
  double *coef, *residuals; /* Newton's point, which has no true zeros */
  double *beyond;           /* n: what clipping took off each residual */
  double *gradient;         /* X'scores */
} augmented;

static void build(tl_context *context, tl_working *working) {
  working->cache_mark = tl_mark_now(context);
  const tl_matrix x = tl_working_matrix(working);
  augmented *state = working->cache = TL_NEW(context, augmented, 1);
  *state =
      (augmented){.newton = tl_newton_new(context, &x),
                  .envelope = {working->runs, working->run, TL_NEW(context, double, working->runs),
                               TL_NEW(context, double, x.p)},
                  .shift = TL_NEW(context, double, x.n),
                  .coef = TL_NEW(context, double, x.p),
                  .residuals = TL_NEW(context, double, x.n),
                  .beyond = TL_NEW(context, double, x.n),
                  .gradient = TL_NEW(context, double, x.p)};
  state->newton.envelope = &state->envelope;
  state->newton.coef = state->coef;
  state->newton.residuals = state->residuals;
  state->newton.scores = working->scores;
  for (int slot = 0; slot < x.p; slot++)
    state->newton.magnitude[slot] = tl_working_magnitude(working, working->column[slot]);
}

static void find_gradient(tl_context *context, const tl_working *working, augmented *state) {
  memset(state->gradient, 0, (size_t)working->count * sizeof(double));
  tl_matrix_accumulate(context, &state->newton.x, working->scores, state->gradient);
}

/* Starts from the working fit, with the norms' multipliers that come nearest to balancing it. */
static void resume(tl_context *context, const tl_working *working, augmented *state) {
  memcpy(state->coef, working->coef, (size_t)working->count * sizeof(double));
  memcpy(state->residuals, working->residuals, (size_t)working->model->x.n * sizeof(double));
  find_gradient(context, working, state);
  for (int k = 0; k < working->runs; k++) {
    const tl_run_penalty *run = &working->run[k];
    const double length = tl_run_length(context, run, state->gradient);
    tl_ramp(context)->rescale(run->count, state->gradient + run->from, 0,
                              length > run->norm ? run->norm / length : 1,
                              state->envelope.multiplier + run->from);
  }
}

static double objective(const tl_context *context, const tl_working *working) {
  double value = working->loss;
  for (int k = 0; k < working->runs; k++) {
    const double length = tl_run_length(context, &working->run[k], working->coef);
    value += length * (working->run[k].norm + working->run[k].ridge / 2 * length);
  }
  return value;
}

static void round_check_loss(const tl_working *working, augmented *state, double width) {
  const tl_selection *model = working->model;
  for (int i = 0; i < model->x.n; i++) {
    const double weight = model->weight ? model->weight[i] : 1;
    state->shift[i] = weight > 0 ? working->scores[i] / weight : 0;
  }
  state->newton.loss =
      (tl_ramp_loss){1 / width, 1 / width, model->tau - 1, model->tau, state->shift, model->weight};
}

static void round_kinks(const tl_context *context, const tl_working *working, augmented *state,
                        int round, double width) {
  const tl_selection *model = working->model;
  const tl_slopes slopes = tl_quantile_slopes(model->tau, model->weight);
  double stiffness = FIRST_STIFFNESS;
  if (model->expectile) {
    state->newton.loss = tl_expectile_loss(&slopes);
    stiffness = fmin(MOST_STIFFNESS, pow(STIFFENING, round + 1));
  } else {
    const double share = fmax(LEAST_WIDTH, FIRST_WIDTH * pow(NARROWING, round));
    round_check_loss(working, state, share * width);
  }
  const tl_ramp_loss *loss = &state->newton.loss;
  state->newton.damping = working->moments.total * fmin(loss->above, loss->below);
  for (int k = 0; k < working->runs; k++) {
    const double size = tl_run_length(context, &working->run[k], state->newton.magnitude);
    state->envelope.stiffness[k] =
        stiffness * state->newton.damping * (size > 0 ? size * size / working->run[k].count : 1);
  }
}

/* Makes the working fit Newton's point with its true zeros. Returns how far that moves the fit, as
 * a share of the coefficients' effects. */
static double take_point(tl_context *context, tl_working *working, augmented *state) {
  double *cut = state->gradient;
  tl_envelope_update(&state->envelope, state->coef, working->coef);
  double moved = 0, whole = 0;
  for (int slot = 0; slot < working->count; slot++) {
    cut[slot] = state->coef[slot] - working->coef[slot];
    moved += fabs(cut[slot]) * state->newton.magnitude[slot];
    whole += fabs(state->coef[slot]) * state->newton.magnitude[slot];
  }
  tl_matrix_combine(context, &state->newton.x, 1, cut, state->residuals, working->residuals);
  working->loss = tl_selection_loss(working->model, working->model->weight, working->residuals);
  return moved > 0 ? moved / (whole + sqrt(working->loss / working->moments.total)) : 0;
}

/* The largest multiple of the scores, up to 1, that the norms without a ridge allow. */
static double feasible_share(const tl_context *context, const tl_working *working,
                             const augmented *state) {
  double share = 1;
  for (int k = 0; k < working->runs; k++) {
    const tl_run_penalty *run = &working->run[k];
    const double rounding =
        TIGHTEST * state->newton.score_size * tl_run_length(context, run, state->newton.magnitude);
    if (run->norm > 0 && run->ridge == 0)
      share = fmin(share, (run->norm + rounding) / tl_run_length(context, run, state->gradient));
  }
  return share;
}

/* The objective less its Fenchel dual at the scores, as a share of the objective. The dual needs
 * the unpenalised columns to be balanced, so the worst relative imbalance is added. */
static double duality_gap(tl_context *context, const tl_working *working, augmented *state) {
  const tl_dense_kernels *dense = tl_dense(context);
  const int n = working->model->x.n;
  find_gradient(context, working, state);
  const double share = feasible_share(context, working, state);
  double bound = share * dense->dot(n, working->scores, working->residuals), imbalance = 0;
  if (working->model->expectile)
    bound -= share * share / 2 * dense->dot(n, working->scores, state->residuals);
  for (int k = 0; k < working->runs; k++) {
    const tl_run_penalty *run = &working->run[k];
    const double length = share * tl_run_length(context, run, state->gradient);
    const double excess = fmax(0, length - run->norm);
    if (run->ridge > 0) bound -= excess * excess / (2 * run->ridge);
    if (run->ridge > 0 || run->norm > 0)
      bound +=
          share * dense->dot(run->count, state->gradient + run->from, working->coef + run->from);
    else if (length > 0)
      imbalance = fmax(imbalance, length / tl_run_length(context, run, state->newton.magnitude));
  }
  const double value = objective(context, working);
  return value > working->perfect
             ? fmax(0, 1 - bound / value) + imbalance / state->newton.score_size
             : 0;
}

/* The least slope of a penalty, as a share of the largest gradient that the scores could give. */
static double weakest_penalty(const tl_context *context, const tl_working *working,
                              const augmented *state, double score_size) {
  double weakest = 1;
  for (int k = 0; k < working->runs; k++) {
    const tl_run_penalty *run = &working->run[k];
    const double slope = run->norm + run->ridge * tl_run_length(context, run, working->coef);
    if (slope > 0)
      weakest = fmin(weakest,
                     slope / (score_size * tl_run_length(context, run, state->newton.magnitude)));
  }
  return weakest;
}

/* A typical residual over a typical score. Once the fit nears the data, the scores are far inside
 * their bounds, and this is far above the mean loss. */
static double natural_width(const tl_working *working, double objective, double score_size) {
  const double tau = working->model->tau, total = working->moments.total;
  const double fullness = fmin(1, score_size / (2 * tau * (1 - tau) * total));
  return objective / total / (fullness > 0 ? fullness * fullness : 1);
}

static tl_status close_gap(tl_context *context, tl_working *working, double gap) {
  const double first = objective(context, working);
  if (first <= working->perfect) return TL_OK;
  augmented *state = working->cache;
  resume(context, working, state);
  double score_size = 0, last = 1, tolerance = LOOSEST;
  for (int i = 0; i < working->model->x.n; i++) score_size += fabs(working->scores[i]);
  const double aim = working->model->expectile ? fmin(gap, EXPECTILE_GAP) : gap;
  const double width = natural_width(working, first, score_size);
  const double weakest = weakest_penalty(context, working, state, score_size);
  for (int round = 0; round < MAX_ROUNDS; round++) {
    round_kinks(context, working, state, round, width);
    tolerance = fmin(GRADIENT_SHARE * last, TIGHTENING * tolerance);
    /* An unfinished round still improves the multipliers, and the gap is the judge. */
    tl_newton_solve(context, &state->newton, fmax(TIGHTEST, tolerance * weakest));
    const double moved = take_point(context, working, state);
    working->gap = duality_gap(context, working, state);
    /* For a smooth loss the gap is quadratic in the error, so the size of the last move counts
     * too. */
    const double error = working->gap + (working->model->expectile ? moved : 0);
    if (error <= aim || (working->gap <= gap && error > last / 2)) return TL_OK;
    last = error;
  }
  return TL_ITERATION_LIMIT;
}

/* Clips the residuals to [-reach, reach]. False if none is so large. */
static bool hold_back(tl_working *working, double reach, double *beyond) {
  bool any = false;
  for (int i = 0; i < working->model->x.n; i++) {
    const double r = working->residuals[i];
    beyond[i] = fabs(r) > reach ? r - copysign(reach, r) : 0;
    if (beyond[i] == 0) continue;
    working->residuals[i] = copysign(reach, r);
    any = true;
  }
  return any;
}

/* Undoes the clipping. False if the fit has come near a clipped row. */
static bool give_back(tl_working *working, double reach, const double *beyond) {
  bool stayed_short = true;
  for (int i = 0; i < working->model->x.n; i++) {
    if (beyond[i] == 0) continue;
    stayed_short &= working->residuals[i] / copysign(reach, beyond[i]) > 0.5;
    working->residuals[i] += beyond[i];
  }
  return stayed_short;
}

/* An outlying residual would swamp the gap, and only its sign affects the optimum, so it is
 * clipped. */
tl_status tl_working_augment(tl_context *context, tl_working *working, double gap) {
  const tl_selection *model = working->model;
  if (!working->cache) build(context, working);
  double *beyond = ((augmented *)working->cache)->beyond;
  for (double reach = model->tame[1] - model->tame[0]; hold_back(working, reach, beyond);
       reach *= REACH_GROWTH) {
    working->loss = tl_selection_loss(model, model->weight, working->residuals);
    const tl_status status = close_gap(context, working, gap);
    const bool stands = give_back(working, reach, beyond);
    working->loss = tl_selection_loss(model, model->weight, working->residuals);
    if (stands || status != TL_OK) return status;
  }
  return close_gap(context, working, gap);
}
