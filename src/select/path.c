#include "select/path.h"

#include "sample/select.h"
#include "select/gradients.h"

#include <math.h>

enum { LEAST_INTAKE = 8, MAX_REWEIGHTS = 5000 };

/* A group violates the optimality conditions if its gradient norm passes the threshold by this
 * share. */
static const double PENALTY_SLACK = 1e-10;
/* When the set must change, it takes in groups above the first share of the penalty, so that it
 * lasts, and lets go of idle ones below the second. */
static const double INTAKE_SHARE = 0.9, RETIRE_SHARE = 0.85;
/* Reweighting ends when no weight moves by this share of its largest value. */
static const double SETTLED = 1e-9;
/* A weight below this share of its largest value is none. */
static const double VANISHED_SLOPE = 1e-7;
/* A relative grid ends when this share of the first loss is left. */
static const double SATURATED = 1e-3;
/* The least ratio of one lambda to the last that the method of multipliers is given. */
static const double LONGEST_STRIDE = 0.25;
/* A pure ridge selects everything at any lambda, so its grid starts where this mix's would. */
static const double LEAST_MIX = 1e-3;

typedef struct {
  const tl_penalty *penalty;
  tl_working working;
  bool exact;
  double gap;
  double lambda, mass; /* mass: what the loss is divided by */
  tl_gradients gradients;
  double *ranked; /* scratch, one a group */
} path;

/* The gradient norm at which a group's coefficients leave zero. */
static double threshold(const path *state) {
  return state->mass * state->lambda * state->penalty->mix;
}

static void admit(tl_context *context, path *state, int group) {
  const int *start = state->penalty->start + group;
  tl_working_add(context, &state->working, group, state->penalty->member + start[0],
                 start[1] - start[0]);
  state->gradients.membership[group] = TL_INSIDE;
}

static bool any_outside_above(const path *state, double level) {
  for (int group = 0; group < state->penalty->groups; group++)
    if (state->gradients.membership[group] == TL_OUTSIDE && state->gradients.norm[group] > level)
      return true;
  return false;
}

static bool check_fails(const path *state) {
  return any_outside_above(state, threshold(state) * (1 + PENALTY_SLACK));
}

/* Takes in the groups of largest gradient norm, up to half as many again as there are. */
static void take_in(tl_context *context, path *state) {
  double level = INTAKE_SHARE * threshold(state);
  int count = 0, room = LEAST_INTAKE + state->working.runs / 2;
  for (int group = 0; group < state->penalty->groups; group++)
    if (state->gradients.membership[group] == TL_OUTSIDE && state->gradients.norm[group] > level)
      state->ranked[count++] = -state->gradients.norm[group];
  if (count > room) level = -tl_select(state->ranked, count, room - 1);
  for (int group = 0; group < state->penalty->groups; group++) {
    const double norm = state->gradients.norm[group];
    if (state->gradients.membership[group] != TL_OUTSIDE || norm == 0 || norm < level) continue;
    if (norm > level || room-- > 0) admit(context, state, group);
  }
}

static double run_factor(const path *state, int k) {
  const int group = state->working.group[k];
  return group < state->penalty->groups ? state->penalty->factor[group] : 0;
}

static void retire_idle(tl_context *context, path *state) {
  tl_working *working = &state->working;
  const double level = RETIRE_SHARE * threshold(state);
  for (int k = 0; k < working->runs; k++) {
    const int group = working->group[k];
    if (run_factor(state, k) == 0 || tl_run_length(context, &working->run[k], working->coef) > 0)
      continue;
    if (state->gradients.norm[group] >= level) continue;
    state->gradients.membership[group] = TL_OUTSIDE;
    working->group[k] = TL_RETIRED;
  }
  tl_working_compact(context, working);
}

/* The penalty's slope at `size`, as a share of its slope at zero. */
static double shape_slope(const tl_penalty *penalty, double size, double knot) {
  if (size == 0) return 1;
  const double left = penalty->concavity - size / knot;
  const double span = penalty->concavity - (penalty->shape == TL_SHAPE_SCAD);
  return left < VANISHED_SLOPE * span ? 0 : fmin(1, left / span);
}

/* Gives each run its penalty, and returns the largest relative change. */
static double set_penalties(const tl_context *context, path *state, bool shaped) {
  const tl_penalty *penalty = state->penalty;
  tl_working *working = &state->working;
  double change = 0;
  for (int k = 0; k < working->runs; k++) {
    const double factor = run_factor(state, k), full = threshold(state) * factor;
    const double knot = penalty->knot * state->lambda * penalty->mix * factor;
    const double norm =
        full * (shaped ? shape_slope(penalty,
                                     tl_run_length(context, &working->run[k], working->coef), knot)
                       : 1);
    if (full > 0) change = fmax(change, fabs(norm - working->run[k].norm) / full);
    working->run[k].norm = norm;
    working->run[k].ridge = state->mass * state->lambda * (1 - penalty->mix) * factor;
  }
  return change;
}

static tl_status solve_working(tl_context *context, path *state, bool shaped) {
  set_penalties(context, state, shaped);
  for (int round = 0; round < MAX_REWEIGHTS; round++) {
    tl_poll(context);
    if (state->working.count == 0) return TL_OK;
    const tl_status status = state->exact
                                 ? tl_working_pivot(context, &state->working)
                                 : tl_working_augment(context, &state->working, state->gap);
    if (status != TL_OK || !shaped) return status;
    const double settled = fmax(SETTLED, sqrt(state->working.gap));
    if (set_penalties(context, state, true) <= settled) return TL_OK;
  }
  return TL_ITERATION_LIMIT;
}

/* The set only grows here, so this ends. */
static tl_status solve_and_check(tl_context *context, path *state, bool shaped) {
  for (;;) {
    const tl_status status = solve_working(context, state, shaped);
    if (status != TL_OK) return status;
    tl_gradients_measure(context, &state->gradients, threshold(state));
    if (!check_fails(state)) return TL_OK;
    take_in(context, state);
  }
}

static tl_status solve_convex(tl_context *context, path *state, double lambda) {
  state->lambda = lambda;
  if (check_fails(state)) {
    retire_idle(context, state);
    take_in(context, state);
  }
  return solve_and_check(context, state, false);
}

/* Newton's method needs a start nearby, so a long way down is taken in stages. */
static tl_status approach(tl_context *context, path *state, double lambda) {
  tl_status status = TL_OK;
  while (status == TL_OK && !state->exact && lambda > 0 && LONGEST_STRIDE * state->lambda > lambda)
    status = solve_convex(context, state, LONGEST_STRIDE * state->lambda);
  return status == TL_OK ? solve_convex(context, state, lambda) : status;
}

static tl_status solve_step(tl_context *context, path *state, double lambda) {
  const tl_status status = approach(context, state, state->penalty->start_unshrunk ? 0 : lambda);
  if (status != TL_OK || state->penalty->shape == TL_SHAPE_CONVEX) return status;
  state->lambda = lambda;
  if (set_penalties(context, state, true) == 0 && !state->penalty->start_unshrunk) return TL_OK;
  return solve_and_check(context, state, true);
}

/* Rows tied at a sample quantile share its dual evenly, so that their order does not matter. */
static void share_tied_scores(tl_working *working) {
  const double *weight = working->model->weight;
  double score = 0, total = 0;
  for (int i = 0; i < working->model->x.n; i++) {
    if (working->residuals[i] != 0) continue;
    score += working->scores[i];
    total += weight ? weight[i] : 1;
  }
  for (int i = 0; total > 0 && i < working->model->x.n; i++)
    if (working->residuals[i] == 0) working->scores[i] = (weight ? weight[i] : 1) * score / total;
}

static void admit_unpenalised(tl_context *context, path *state) {
  const tl_penalty *penalty = state->penalty;
  const tl_selection *model = state->working.model;
  if (model->intercept) tl_working_add(context, &state->working, penalty->groups, &model->x.p, 1);
  for (int group = 0; group < penalty->groups; group++) {
    state->gradients.membership[group] = isinf(penalty->factor[group]) ? TL_BARRED : TL_OUTSIDE;
    if (penalty->factor[group] == 0) admit(context, state, group);
  }
}

/* The fit that every large lambda gives. Columns that are aliased in it stay at zero. */
static tl_status fit_unpenalised(tl_context *context, path *state) {
  tl_working *working = &state->working;
  admit_unpenalised(context, state);
  const tl_matrix x = tl_working_matrix(working);
  tl_solution fit = {.coef = working->coef,
                     .basis = working->basis,
                     .residuals = working->residuals,
                     .dual = working->scores};
  const tl_status status = tl_selection_refit(context, working->model, &x, NULL, &fit);
  if (status != TL_OK) return status;
  working->loss = fit.loss;
  const double *tame = working->model->tame,
               tame_loss = working->moments.total * (tame[1] - tame[0]);
  working->perfect = tl_selection_rounding(working->model, fmin(fit.loss, tame_loss));
  working->crossings = x.n / 20.0;
  for (int k = 0; k < working->runs; k++)
    if (isnan(working->coef[k])) working->group[k] = TL_RETIRED;
  tl_working_compact(context, working);
  working->basis_count = working->count;
  if (working->count == 1 && working->model->intercept && !working->model->expectile)
    share_tied_scores(working);
  tl_gradients_measure(context, &state->gradients, 0);
  return TL_OK;
}

static double largest_norm(const path *state) {
  double largest = 0;
  for (int group = 0; group < state->penalty->groups; group++)
    if (state->gradients.membership[group] == TL_OUTSIDE)
      largest = fmax(largest, state->gradients.norm[group]);
  return largest;
}

/* Returns the number of slopes. */
static int deliver(tl_context *context, const path *state, int step, tl_fit_sink sink) {
  const tl_mark mark = tl_mark_now(context);
  tl_sparse_fit fit = tl_working_fit(context, &state->working);
  fit.tuning = state->lambda;
  sink.take(context, sink.data, step, &fit);
  tl_release(context, mark);
  return fit.count - state->working.model->intercept;
}

/* One dominant column can take nearly all the check loss and leave others to be found, so a small
 * loss counts only once the slopes are many. */
static bool is_saturated(const path *state, int slopes, double first_loss) {
  const tl_working *working = &state->working;
  const bool may_go_on = state->exact && 2 * slopes < working->moments.rows;
  return working->loss <= (may_go_on ? working->perfect : SATURATED * first_loss);
}

static tl_status follow(tl_context *context, path *state, const tl_grid *grid, tl_fit_sink sink) {
  const double first_loss = state->working.loss, largest = largest_norm(state);
  const double top = largest / state->mass / fmax(state->penalty->mix, LEAST_MIX);
  for (int step = 0; step < grid->count; step++) {
    if (grid->reports_progress) tl_progress(context, (double)step / grid->count);
    const double lambda = grid->lambda[step] * (grid->relative ? top : 1);
    const double pull = state->mass * lambda * state->penalty->mix;
    state->lambda = step == 0 ? top : fmin(top, state->lambda);
    if (pull * (1 + PENALTY_SLACK) < largest || state->penalty->start_unshrunk) {
      const tl_status status = solve_step(context, state, lambda);
      if (status != TL_OK) return status;
    }
    state->lambda = lambda;
    const int slopes = deliver(context, state, step, sink);
    if (slopes > grid->max_slopes) break;
    if (grid->relative && (top == 0 || is_saturated(state, slopes, first_loss))) break;
  }
  return TL_OK;
}

tl_status tl_path(tl_context *context, const tl_selection *model, const tl_penalty *penalty,
                  const tl_grid *grid, tl_fit_sink sink) {
  const tl_mark mark = tl_mark_now(context);
  path state = {.penalty = penalty,
                .exact = !model->expectile && penalty->mix == 1 && penalty->groups == model->x.p,
                .gap = grid->gap,
                .ranked = TL_NEW(context, double, penalty->groups)};
  tl_status status = tl_working_start(context, model, penalty->standardize, &state.working);
  if (status == TL_OK) {
    state.mass = penalty->summed ? 1 : state.working.moments.total;
    state.gradients = tl_gradients_new(context, &state.working, penalty, grid->count);
    status = fit_unpenalised(context, &state);
  }
  if (status == TL_OK) status = follow(context, &state, grid, sink);
  tl_release(context, mark);
  return status;
}
