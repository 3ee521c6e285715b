#include "solver/interior.h"

#include "base/threads.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "solver/interior_state.h"

#include <math.h>
#include <string.h>

enum {
  ITERATION_LIMIT = 500,
  ROW_WORK = 20 /* a row's step costs about this many multiply-adds */
};

/* Without the upper limit, extreme quantiles take several times as many steps. */
static const double LEAST_CENTRING = 1e-8, MOST_CENTRING = 0.2;
/* The share of the way to the boundary that a step leaves; less as the predictor improves. */
static const double WIDEST_MARGIN = 0.01;
/* The tolerance of an iterative solve, over the relative gap. */
static const double FORCING = 100;
/* Residuals are recomputed when the coefficients have shrunk by this factor. */
static const double DRIFT = 10;
/* No row counts for more than this many average rows, so an outlier cannot loosen the gap. */
static const double COST_CAP = 20;
/* Steps this short, or products grown or shrunk this much, mean that there is no optimum to be
 * reached. */
static const double STALLED_STEP = 1e-14, DIVERGED = 1e20, VANISHED = 1e-60;

/* Passes over the rows ------------------------------------------------------------------------ */

static tl_status run_slice(tl_context *worker, void *data, int index) {
  const interior *work = data;
  const tl_range slice = tl_block(work->x->n, work->x->slice_rows, index);
  tally own = {.rhs = work->tallies[index].rhs, .centring = work->tallies[index].centring};
  memset(own.rhs, 0, (size_t)work->x->p * sizeof(double));
  memset(own.centring, 0, (size_t)work->x->p * sizeof(double));
  for (int block = 0; block < tl_block_count(slice.count, TL_BLOCK_ROWS); block++)
    work->step(worker, work, tl_block_within(slice, TL_BLOCK_ROWS, block), &own);
  work->tallies[index] = own;
  return TL_OK;
}

static void merge_sums(tl_barrier_sums *total, const tl_barrier_sums *part) {
  total->products += part->products;
  total->gap += part->gap;
  total->cost += part->cost;
  total->violation = fmax(total->violation, part->violation);
  total->by_primal += part->by_primal;
  total->by_dual += part->by_dual;
  total->by_both += part->by_both;
  total->crowding.primal = fmax(total->crowding.primal, part->crowding.primal);
  total->crowding.dual = fmax(total->crowding.dual, part->crowding.dual);
}

tally tl_interior_pass(interior *work, block_step step) {
  const tl_design *x = work->x;
  const tl_dense_kernels *dense = tl_dense(work->context);
  work->step = step;
  tl_parallel_for(work->context, work->slices, x->entries + (double)ROW_WORK * x->n, run_slice,
                  work);
  tally total = work->tallies[0];
  for (int slice = 1; slice < work->slices; slice++) {
    const tally *part = &work->tallies[slice];
    merge_sums(&total.sums, &part->sums);
    dense->add_scaled(x->p, 1, part->rhs, total.rhs);
    dense->add_scaled(x->p, 1, part->centring, total.centring);
  }
  return total;
}

static tl_range padded(tl_range rows) { return (tl_range){rows.from, tl_padded(rows.count)}; }

static void advance_step(const tl_context *context, const interior *work, tl_range rows,
                         tally *own) {
  double rhs[TL_BLOCK_ROWS];
  tl_barrier(context)->advance(&work->rows, padded(rows), &work->plan, rhs, &own->sums);
  work->x->accumulate(context, work->x, rows, rhs, own->rhs);
}

static void predict_step(const tl_context *context, const interior *work, tl_range rows,
                         tally *own) {
  const tl_design *x = work->x;
  double rhs[TL_BLOCK_ROWS], centring[TL_BLOCK_ROWS];
  x->multiply(context, x, rows, work->d_coef, work->rows.d_fit + rows.from);
  tl_barrier(context)->predict(&work->rows, padded(rows), rhs, centring, &own->sums);
  x->accumulate(context, x, rows, rhs, own->rhs);
  x->accumulate(context, x, rows, centring, own->centring);
}

static void correct_step(const tl_context *context, const interior *work, tl_range rows,
                         tally *own) {
  work->x->multiply(context, work->x, rows, work->d_coef, work->rows.d_fit + rows.from);
  tl_barrier(context)->correct(&work->rows, padded(rows), work->plan.target, &own->sums);
}

static void residual_step(const tl_context *context, const interior *work, tl_range rows,
                          tally *own) {
  (void)own;
  double *residual = work->rows.residual + rows.from;
  work->x->multiply(context, work->x, rows, work->coef, residual);
  for (int k = 0; k < rows.count; k++) residual[k] = work->problem->y[rows.from + k] - residual[k];
}

void tl_interior_refresh(interior *work) { tl_interior_pass(work, residual_step); }

/* The iterations ------------------------------------------------------------------------------ */

static double size_of(const double *v, int p) {
  double size = 0;
  for (int j = 0; j < p; j++) size += fabs(v[j]);
  return size;
}

static tl_steps longest_steps(tl_steps crowding, double share) {
  return (tl_steps){share / fmax(crowding.primal, share), share / fmax(crowding.dual, share)};
}

/* Mehrotra's centring parameter: (mu after the predictor / mu)^3, mu being the mean complementarity
 * product. */
static double centring_share(double products, const tl_barrier_sums *predicted) {
  const tl_steps steps = longest_steps(predicted->crowding, 1);
  const double reached = products + steps.primal * predicted->by_primal +
                         steps.dual * (predicted->by_dual + steps.primal * predicted->by_both);
  return fmin(fmax(pow(reached / products, 3), LEAST_CENTRING), MOST_CENTRING);
}

/* An inexact step leaves X'a + pull out by about its tolerance, which the next step takes up. So
 * the tolerance need only fall with the relative gap. */
static double step_tolerance(const tl_barrier_sums *now) {
  return fmin(fmax(FORCING * now->gap / now->cost, TL_FINE_SOLVE), TL_ROUGH_SOLVE);
}

/* Sets the direction and the plan, from the advance pass `now`. `rhs` is scratch. */
static tl_status plan_step(interior *work, const tally *now, double *rhs) {
  tl_context *context = work->context;
  const tl_design *x = work->x;
  const tl_dense_kernels *dense = tl_dense(context);
  const size_t bytes = (size_t)x->p * sizeof *rhs;
  memcpy(rhs, now->rhs, bytes);
  if (work->problem->pull) dense->add_scaled(x->p, 1, work->problem->pull, rhs);
  const tl_status status = x->factor(context, x, work->rows.weight);
  if (status != TL_OK) return status;
  x->solve(context, x, TL_ROUGH_SOLVE, memcpy(work->d_coef, rhs, bytes));

  const tally predicted = tl_interior_pass(work, predict_step);
  const double share = centring_share(now->sums.products, &predicted.sums);
  if (now->sums.products > 0) work->plan.target = share * now->sums.products / work->pairs;
  dense->add_scaled(x->p, 1, predicted.rhs, rhs);
  dense->add_scaled(x->p, work->plan.target, predicted.centring, rhs);
  x->solve(context, x, step_tolerance(&now->sums), memcpy(work->d_coef, rhs, bytes));

  const double reach = 1 - fmin(sqrt(share), WIDEST_MARGIN);
  work->plan.steps = longest_steps(tl_interior_pass(work, correct_step).sums.crowding, reach);
  work->plan.cost_cap = COST_CAP * now->sums.cost / work->pairs;
  const bool moves = fmax(work->plan.steps.primal, work->plan.steps.dual) > STALLED_STEP;
  return isfinite(size_of(work->d_coef, x->p)) && moves ? TL_OK : TL_NUMERICAL_FAILURE;
}

/* `imbalance` is the share of the starting X'a + pull that the steps have left. */
static bool has_converged(const interior *work, const tl_barrier_sums *now, double imbalance,
                          double gap) {
  const double noise = work->rounding * work->typical_width * work->pairs;
  return imbalance <= gap && now->gap <= gap * now->cost + noise &&
         now->violation <= gap * work->typical_residual + work->rounding;
}

/* Updated residuals carry an error of eps times the largest coefficients so far, and at extreme
 * levels those grow large. So they are recomputed once the coefficients have shrunk. */
static void shed_drift(interior *work) {
  const double size = size_of(work->coef, work->x->p);
  work->farthest = fmax(work->farthest, size);
  if (work->farthest <= DRIFT * size) return;
  work->farthest = size;
  tl_interior_refresh(work);
  memset(work->rows.d_fit, 0, (size_t)work->x->n * sizeof(double));
}

static tl_status iterate(interior *work, const tl_interior_settings *settings, int *iterations) {
  const int limit = settings->max_iterations > 0 ? settings->max_iterations : ITERATION_LIMIT;
  const double least_products = work->pairs > 1 ? VANISHED * work->plan.target * work->pairs : 0;
  double most_products = 0;
  double *rhs = TL_NEW(work->context, double, work->x->p);
  double imbalance = 1;
  work->farthest = size_of(work->coef, work->x->p);
  for (;; ++*iterations) {
    const tally now = tl_interior_pass(work, advance_step);
    if (has_converged(work, &now.sums, imbalance, settings->gap)) return TL_OK;
    if (*iterations == 0)
      most_products = DIVERGED * fmax(now.sums.products, work->plan.target * work->pairs);
    if (!(now.sums.products < most_products && now.sums.products >= least_products))
      return TL_NUMERICAL_FAILURE;
    if (*iterations == limit) return TL_ITERATION_LIMIT;
    const tl_status status = plan_step(work, &now, rhs);
    if (status != TL_OK) return status;
    tl_dense(work->context)
        ->add_scaled(work->x->p, work->plan.steps.primal, work->d_coef, work->coef);
    imbalance *= 1 - work->plan.steps.dual;
    shed_drift(work);
  }
}

/* Setting up and reporting -------------------------------------------------------------------- */

static interior new_interior(tl_context *context, const tl_design *x, const tl_problem *problem) {
  enum { ARRAYS = sizeof(tl_barrier_rows) / sizeof(double *) };
  double **a = tl_columns_new(context, x->n, ARRAYS);
  for (int k = 0; k < ARRAYS; k++) memset(a[k], 0, (size_t)tl_padded(x->n) * sizeof(double));
  interior work = {.context = context,
                   .x = x,
                   .problem = problem,
                   .rows = {a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]},
                   .coef = TL_ZEROS(context, double, x->p),
                   .d_coef = TL_NEW(context, double, x->p),
                   .slices = tl_max(1, tl_block_count(x->n, x->slice_rows))};
  double **sums = tl_columns_new(context, x->p, 2 * work.slices);
  work.tallies = TL_NEW(context, tally, work.slices);
  for (int k = 0; k < work.slices; k++)
    work.tallies[k] = (tally){.rhs = sums[2 * k], .centring = sums[2 * k + 1]};
  return work;
}

static void report(interior *work, tl_solution *out) {
  const int n = work->x->n;
  memcpy(out->coef, work->coef, (size_t)work->x->p * sizeof(double));
  out->unique = TL_UNIQUE_UNKNOWN;
  if (out->dual) memcpy(out->dual, work->rows.dual, (size_t)n * sizeof(double));
  if (!out->residuals) return;
  tl_interior_refresh(work);
  const tl_slopes *slopes = &work->problem->slopes;
  long double loss = 0;
  for (int i = 0; i < n; i++) {
    const double r = out->residuals[i] = work->rows.residual[i];
    const double slope = tl_slope_at(slopes, i, r);
    if (isfinite(slope)) loss += slope * r;
    if (out->fitted) out->fitted[i] = work->problem->y[i] - r;
  }
  out->loss = (double)loss;
}

tl_status tl_interior_solve_on(tl_context *context, const tl_design *x, const tl_problem *problem,
                               const tl_interior_settings *settings, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  interior work = new_interior(context, x, problem);
  out->iterations = 0;
  tl_status status = tl_interior_start(&work, settings->start);
  if (status == TL_OK) status = iterate(&work, settings, &out->iterations);
  report(&work, out);
  tl_release(context, mark);
  return status;
}

tl_status tl_interior_solve(tl_context *context, const tl_problem *problem,
                            const tl_interior_settings *settings, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_design x = tl_dense_design(context, &problem->x);
  const tl_status status = tl_interior_solve_on(context, &x, problem, settings, out);
  tl_release(context, mark);
  return status;
}
