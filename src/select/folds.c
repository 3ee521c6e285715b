#include "select/folds.h"

#include "base/threads.h"
#include "linalg/matrix.h"

#include <math.h>

typedef struct {
  const tl_selection *model;
  const tl_sequence *sequence;
  const int *fold;
  double *losses;
} validation;

typedef struct {
  const tl_selection *model;
  const double *weight;
  double *losses;
} held_out;

static void score_step(tl_context *context, void *data, int step, const tl_sparse_fit *fit) {
  const held_out *rows = data;
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix x = tl_features_matrix(context, &rows->model->x, fit->column, fit->count);
  double *residuals = TL_NEW(context, double, x.n);
  tl_matrix_combine(context, &x, -1, fit->coef, rows->model->y, residuals);
  rows->losses[step] = tl_selection_loss(rows->model, rows->weight, residuals);
  tl_release(context, mark);
}

static tl_status run_fold(tl_context *worker, void *data, int index) {
  const validation *job = data;
  const tl_sequence *sequence = job->sequence;
  tl_selection training = *job->model;
  const int n = training.x.n;
  double *kept = TL_ZEROS(worker, double, n), *held = TL_ZEROS(worker, double, n);
  for (int i = 0; i < n; i++)
    (job->fold[i] == index ? held : kept)[i] = training.weight ? training.weight[i] : 1;
  training.weight = kept;
  held_out rows = {job->model, held, job->losses + tl_offset(sequence->steps, index)};
  for (int step = 0; step < sequence->steps; step++) rows.losses[step] = NAN;
  return sequence->run(worker, &training, sequence->settings, index,
                       (tl_fit_sink){score_step, &rows});
}

tl_status tl_cross_validate(tl_context *context, const tl_selection *model,
                            const tl_sequence *sequence, const int *fold, int folds,
                            double *losses) {
  const double work = 10.0 * folds * sequence->steps * model->x.n * model->x.p;
  return tl_parallel_steps(context, folds, work, run_fold,
                           &(validation){model, sequence, fold, losses});
}

typedef struct {
  const tl_selection *model;
  const tl_sequence *sequence;
  const tl_matrix *weights;
  double *coef;
} resampling;

static void spread_step(tl_context *context, void *data, int step, const tl_sparse_fit *fit) {
  (void)context;
  (void)step;
  const resampling *draw = data;
  for (int j = 0; j <= draw->model->x.p; j++) draw->coef[j] = 0;
  for (int k = 0; k < fit->count; k++) draw->coef[fit->column[k]] = fit->coef[k];
}

static tl_status run_draw(tl_context *worker, void *data, int index) {
  resampling draw = *(const resampling *)data;
  tl_selection model = *draw.model;
  model.weight = draw.weights->column[index];
  draw.coef += tl_offset(model.x.p + 1, index);
  return draw.sequence->run(worker, &model, draw.sequence->settings, 0,
                            (tl_fit_sink){spread_step, &draw});
}

tl_status tl_refit_draws(tl_context *context, const tl_selection *model,
                         const tl_sequence *sequence, const tl_matrix *weights, double *coef) {
  const double work = 100.0 * weights->p * sequence->steps * model->x.n * model->x.p;
  return tl_parallel_for(context, weights->p, work, run_draw,
                         &(resampling){model, sequence, weights, coef});
}
