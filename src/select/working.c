#include "select/working.h"

#include "kernel/dense.h"

#include <math.h>
#include <string.h>

enum { LEAST_TAIL = 256 };

tl_status tl_working_start(tl_context *context, const tl_selection *model, bool standardize,
                           tl_working *working) {
  const int n = model->x.n, slots = model->x.p + 1;
  *working = (tl_working){.model = model,
                          .standardize = standardize,
                          .column = TL_NEW(context, int, slots),
                          .values = TL_NEW(context, double *, slots),
                          .coef = TL_NEW(context, double, slots),
                          .run = TL_NEW(context, tl_run_penalty, slots),
                          .group = TL_NEW(context, int, slots),
                          .tail = tl_min(slots, tl_max(LEAST_TAIL, n / 4)),
                          .residuals = TL_NEW(context, double, n),
                          .scores = TL_NEW(context, double, n),
                          .basis = TL_NEW(context, int, slots)};
  return tl_features_moments(context, &model->x, model->weight, &working->moments);
}

double tl_working_center(const tl_working *working, int j) {
  return working->model->intercept && j < working->model->x.p ? working->moments.mean[j] : 0;
}

double tl_working_scale(const tl_working *working, int j) {
  const bool scaled = working->standardize && j < working->model->x.p && working->moments.sd[j] > 0;
  return scaled ? working->moments.sd[j] : 1;
}

double tl_working_magnitude(const tl_working *working, int j) {
  if (j == working->model->x.p) return 1;
  const double sd = working->moments.sd[j];
  return (working->model->intercept ? sd : hypot(sd, working->moments.mean[j])) /
         tl_working_scale(working, j);
}

double tl_run_length(const tl_context *context, const tl_run_penalty *run, const double *v) {
  return sqrt(tl_dense(context)->dot(run->count, v + run->from, v + run->from));
}

void tl_working_take_scores(tl_working *working, const double *scores) {
  const int n = working->model->x.n;
  int changed = 0;
  for (int i = 0; i < n; i++) changed += working->scores[i] * scores[i] < 0;
  working->crossings = fmax(changed, working->crossings / 2);
  memcpy(working->scores, scores, (size_t)n * sizeof *scores);
}

void tl_working_drop_cache(tl_context *context, tl_working *working) {
  if (working->cache) tl_release(context, working->cache_mark);
  working->cache = NULL;
}

static double *new_slot(tl_context *context, const tl_working *working) {
  return TL_NEW(context, double, (size_t)working->model->x.n + (size_t)working->tail);
}

static void lengthen_slots(tl_context *context, tl_working *working, int needed) {
  working->tail = tl_min(working->model->x.p + 1, 2 * needed);
  for (int slot = 0; slot < working->count; slot++)
    working->values[slot] = memcpy(new_slot(context, working), working->values[slot],
                                   (size_t)working->model->x.n * sizeof(double));
  working->allocated = working->count;
}

void tl_working_add(tl_context *context, tl_working *working, int group, const int *columns,
                    int count) {
  const tl_features *x = &working->model->x;
  tl_working_drop_cache(context, working);
  if (working->count + count > working->tail)
    lengthen_slots(context, working, working->count + count);
  working->group[working->runs] = group;
  working->run[working->runs++] = (tl_run_penalty){.from = working->count, .count = count};
  for (int k = 0; k < count; k++) {
    const int slot = working->count++, j = columns[k];
    if (slot == working->allocated)
      working->values[working->allocated++] = new_slot(context, working);
    double *values = working->values[slot];
    tl_ramp(context)->rescale(x->n, tl_features_column(x, j, values), tl_working_center(working, j),
                              1 / tl_working_scale(working, j), values);
    working->column[slot] = j;
    working->coef[slot] = 0;
  }
}

static void move_slot(tl_working *working, int from, int to) {
  double *spare = working->values[to];
  working->values[to] = working->values[from];
  working->values[from] = spare;
  working->column[to] = working->column[from];
  working->coef[to] = working->coef[from];
}

void tl_working_compact(tl_context *context, tl_working *working) {
  int runs = 0, count = 0;
  for (int k = 0; k < working->runs; k++) {
    if (working->group[k] == TL_RETIRED) continue;
    tl_run_penalty run = working->run[k];
    for (int j = 0; j < run.count; j++) move_slot(working, run.from + j, count + j);
    run.from = count;
    count += run.count;
    working->group[runs] = working->group[k];
    working->run[runs++] = run;
  }
  if (runs < working->runs) tl_working_drop_cache(context, working);
  working->runs = runs;
  working->count = count;
}

tl_sparse_fit tl_working_fit(tl_context *context, const tl_working *working) {
  int *column = TL_NEW(context, int, working->count), count = 0;
  double *coef = TL_NEW(context, double, working->count), intercept = 0;
  const int p = working->model->x.p;
  for (int slot = 0; slot < working->count; slot++) {
    const int j = working->column[slot];
    const double value = working->coef[slot] / tl_working_scale(working, j);
    intercept += j == p ? value : -value * tl_working_center(working, j);
    if (j == p || value == 0) continue;
    column[count] = j;
    coef[count++] = value;
  }
  if (working->model->intercept) {
    column[count] = p;
    coef[count++] = intercept;
  }
  return (tl_sparse_fit){count, column, coef, .loss = working->loss, .gap = working->gap};
}
