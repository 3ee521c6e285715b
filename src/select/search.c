#include "select/search.h"

#include "base/threads.h"
#include "kernel/dense.h"
#include "kernel/ramp.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

/* Losses closer than this share are equal. */
static const double LOSS_TOLERANCE = 1e-11;
/* A column lies in a span if regression leaves this share of its sum of squares. */
static const double IN_SPAN = 1e-12;

tl_status tl_search_start(tl_context *context, const tl_selection *model, int fixed, int room,
                          tl_search *search) {
  *search = (tl_search){.model = model,
                        .fixed = fixed,
                        .room = room,
                        .crossed = TL_NEW(context, int, room),
                        .cross = tl_columns_new(context, model->x.p, room)};
  for (int k = 0; k < room; k++) search->crossed[k] = -1;
  return tl_features_moments(context, &model->x, model->weight, &search->moments);
}

tl_subset tl_subset_new(tl_context *context, const tl_search *search) {
  return (tl_subset){.column = TL_NEW(context, int, search->room),
                     .coef = TL_NEW(context, double, search->room)};
}

void tl_subset_copy(const tl_subset *from, tl_subset *to) {
  to->count = from->count;
  to->loss = from->loss;
  to->beyond = from->beyond;
  memcpy(to->column, from->column, (size_t)from->count * sizeof *to->column);
  memcpy(to->coef, from->coef, (size_t)from->count * sizeof *to->coef);
}

static int position_of(const int *list, int count, int value) {
  for (int k = 0; k < count; k++)
    if (list[k] == value) return k;
  return -1;
}

bool tl_subset_has(const tl_subset *subset, int column) {
  return position_of(subset->column, subset->count, column) >= 0;
}

void tl_subset_add(tl_subset *subset, int column) {
  subset->column[subset->count] = column;
  subset->coef[subset->count++] = 0;
}

void tl_subset_remove(tl_subset *subset, int position) {
  subset->count--;
  subset->column[position] = subset->column[subset->count];
  subset->coef[position] = subset->coef[subset->count];
}

/* Sets the subset's loss, with each outlying response that the fit does not reach clipped to the
 * model's `tame` range. */
static void set_loss(const tl_search *search, const tl_matrix *x, const tl_solution *fit,
                     tl_subset *subset) {
  const tl_selection *model = search->model;
  const double least = model->tame[0], most = model->tame[1];
  subset->beyond = 0;
  for (int i = 0; i < x->n; i++) {
    const double y = model->y[i];
    if (y >= least && y <= most) continue;
    double fitted = 0;
    for (int k = 0; k < x->p; k++) fitted += x->column[k][i] * subset->coef[k];
    const double end = y < least ? least : most;
    if (y < end ? fitted < end : fitted > end) continue;
    fit->residuals[i] = end - fitted;
    subset->beyond += (model->weight ? model->weight[i] : 1) * (y - end) * (model->tau - (y < end));
  }
  subset->loss =
      subset->beyond > 0 ? tl_selection_loss(model, model->weight, fit->residuals) : fit->loss;
}

void tl_subset_refit(tl_context *context, const tl_search *search, tl_subset *subset,
                     double *scores) {
  const tl_mark mark = tl_mark_now(context);
  const tl_matrix x = tl_features_matrix(context, &search->model->x, subset->column, subset->count);
  const double *start = TL_CLONE(context, double, subset->coef, subset->count);
  tl_solution fit = {
      .coef = subset->coef, .residuals = TL_NEW(context, double, x.n), .dual = scores};
  const tl_status status = tl_selection_refit(context, search->model, &x, start, &fit);
  if (status != TL_OK) tl_escape(context, status);
  for (int k = 0; k < x.p; k++)
    if (isnan(subset->coef[k])) subset->coef[k] = 0;
  set_loss(search, &x, &fit, subset);
  tl_release(context, mark);
}

typedef struct {
  const tl_search *search;
  tl_subset *subsets;
  double *const *scores;
} refits;

static tl_status refit_task(tl_context *worker, void *data, int index) {
  const refits *job = data;
  tl_subset_refit(worker, job->search, &job->subsets[index],
                  job->scores ? job->scores[index] : NULL);
  return TL_OK;
}

const tl_subset *tl_subsets_refit(tl_context *context, const tl_search *search, tl_subset *subsets,
                                  int count, double *const *scores) {
  const double work = count * tl_refit_cost(search, subsets[0].count);
  const tl_status status =
      tl_parallel_for(context, count, work, refit_task, &(refits){search, subsets, scores});
  if (status != TL_OK) tl_escape(context, status);
  const tl_subset *best = subsets;
  for (int k = 1; k < count; k++)
    if (tl_search_improves(search, &subsets[k], best)) best = &subsets[k];
  return best;
}

double tl_refit_cost(const tl_search *search, int columns) {
  const double k = columns + 1, n = search->model->x.n;
  return 2e4 + n * k * (k / 4 + 30) + (search->model->expectile ? 1 : 40) * k * k * k;
}

bool tl_search_is_perfect(const tl_search *search, const tl_subset *subset) {
  return subset->loss + subset->beyond <= search->perfect;
}

bool tl_search_improves(const tl_search *search, const tl_subset *trial, const tl_subset *best) {
  const double fall = (best->loss - trial->loss) + (best->beyond - trial->beyond);
  return !tl_search_is_perfect(search, best) && fall > LOSS_TOLERANCE * best->loss;
}

static double center(const tl_search *search, int j) {
  return search->model->intercept ? search->moments.mean[j] : 0;
}

static double sum_of_squares(const tl_search *search, int j) {
  const double sd = search->moments.sd[j], offset = search->moments.mean[j] - center(search, j);
  return search->moments.total * (sd * sd + offset * offset);
}

static void cross_about_centres(tl_context *context, const tl_search *search, const tl_matrix *v,
                                double *const *out) {
  tl_features_cross(context, &search->model->x, v, out);
  for (int k = 0; search->model->intercept && k < v->p; k++) {
    double sums[2];
    tl_ramp(context)->moments(v->n, v->column[k], NULL, 0, sums);
    tl_dense(context)->add_scaled(search->model->x.p, -sums[0], search->moments.mean, out[k]);
  }
}

double **tl_search_gradients(tl_context *context, const tl_search *search,
                             const tl_matrix *scores) {
  double **gradients = tl_columns_new(context, search->model->x.p, scores->p);
  cross_about_centres(context, search, scores, gradients);
  return gradients;
}

/* Makes sure that the search holds the cross products of these columns, in one pass over X. */
static void cross_columns(tl_context *context, tl_search *search, const int *columns, int count) {
  const tl_selection *model = search->model;
  const tl_mark mark = tl_mark_now(context);
  double **v = TL_NEW(context, double *, count), **out = TL_NEW(context, double *, count);
  int missing = 0;
  for (int k = 0; k < count; k++) {
    const int j = columns[k];
    if (position_of(search->crossed, search->room, j) >= 0) continue;
    while (position_of(columns, count, search->crossed[search->next_crossed]) >= 0)
      search->next_crossed = (search->next_crossed + 1) % search->room;
    search->crossed[search->next_crossed] = j;
    out[missing] = search->cross[search->next_crossed];
    double *values = v[missing++] = TL_NEW(context, double, model->x.n);
    tl_ramp(context)->rescale(model->x.n, tl_features_column(&model->x, j, values),
                              center(search, j), 1, values);
    if (model->weight) tl_dense(context)->multiply_each(model->x.n, values, model->weight, values);
  }
  const tl_matrix centred = tl_matrix_of(v, model->x.n, missing);
  if (missing > 0) cross_about_centres(context, search, &centred, out);
  tl_release(context, mark);
}

tl_survey tl_survey_inside(tl_context *context, tl_search *search, const tl_subset *subset) {
  const int first = search->model->intercept, k = subset->count - first;
  const int *slopes = subset->column + first;
  cross_columns(context, search, slopes, k);
  double **cross = TL_NEW(context, double *, k), **inverse = tl_columns_new(context, k, k);
  double *gram = TL_NEW(context, double, tl_offset(k, k));
  for (int a = 0; a < k; a++) {
    cross[a] = search->cross[position_of(search->crossed, search->room, slopes[a])];
    for (int b = 0; b < k; b++) gram[tl_offset(k, a) + (size_t)b] = cross[a][slopes[b]];
  }
  tl_cholesky_factor(context, k, IN_SPAN, gram);
  for (int a = 0; a < k; a++) {
    for (int b = 0; b < k; b++) inverse[a][b] = a == b;
    tl_cholesky_solve(context, k, gram, inverse[a]);
  }
  return (tl_survey){subset, first, tl_matrix_of(cross, search->model->x.p, k), .inverse = inverse};
}

void tl_survey_outside(tl_context *context, const tl_search *search, tl_survey *survey) {
  const int p = survey->cross.n, k = survey->cross.p;
  const tl_matrix inverse = tl_matrix_of(survey->inverse, k, k);
  survey->regression = tl_columns_new(context, p, k);
  survey->leftover = TL_NEW(context, double, p);
  double *explained = TL_NEW(context, double, p);
  if (k > 0) tl_matrix_product(context, &survey->cross, &inverse, survey->regression);
  for (int j = 0; j < p; j++) survey->leftover[j] = sum_of_squares(search, j);
  for (int a = 0; a < k; a++) {
    tl_dense(context)->multiply_each(p, survey->regression[a], survey->cross.column[a], explained);
    tl_dense(context)->add_scaled(p, -1, explained, survey->leftover);
  }
}

/* The `room` items of highest merit so far, in falling order. */
typedef struct {
  int count, room;
  int *item;
  double *merit;
} ranking;

static void offer(ranking *top, int item, double merit) {
  if (top->count == top->room && !(merit > top->merit[top->count - 1])) return;
  int place = top->count < top->room ? top->count++ : top->count - 1;
  for (; place > 0 && top->merit[place - 1] < merit; place--) {
    top->item[place] = top->item[place - 1];
    top->merit[place] = top->merit[place - 1];
  }
  top->item[place] = item;
  top->merit[place] = merit;
}

const int *tl_survey_weakest(tl_context *context, const tl_search *search, const tl_survey *survey,
                             int count) {
  ranking top = {0, count, TL_NEW(context, int, count), TL_NEW(context, double, count)};
  for (int position = search->fixed; position < survey->subset->count; position++) {
    const int a = position - survey->first;
    const double coef = survey->subset->coef[position], variance = survey->inverse[a][a];
    offer(&top, position, variance > 0 ? -coef * coef / variance : 0);
  }
  return top.item;
}

int tl_survey_strongest(tl_context *context, const tl_search *search, const tl_survey *survey,
                        const double *gradient, int dropped, int count, int *columns) {
  const tl_mark mark = tl_mark_now(context);
  const int p = survey->cross.n, a = dropped - survey->first;
  const double variance = dropped < 0 ? 0 : survey->inverse[a][a];
  bool *inside = TL_ZEROS(context, bool, p + 1);
  for (int k = 0; k < survey->subset->count; k++) inside[survey->subset->column[k]] = true;
  ranking top = {0, count, columns, TL_NEW(context, double, count)};
  for (int j = 0; j < p; j++) {
    const double shared = variance > 0 ? survey->regression[a][j] : 0;
    const double left = survey->leftover[j] + (variance > 0 ? shared * shared / variance : 0);
    const double whole = sum_of_squares(search, j);
    if (!inside[j] && whole > 0 && left > IN_SPAN * whole)
      offer(&top, j, gradient[j] * gradient[j] / left);
  }
  tl_release(context, mark);
  return top.count;
}
