#include "select/subset.h"

#include "base/random.h"
#include "linalg/matrix.h"
#include "select/search.h"

#include <math.h>

enum {
  LEAST_TRIALS = 3, /* exact refits to choose one column to add, drop or swap in */
  MOST_TRIALS = 64,
  MOST_SWAPPED = 12, /* the weakest columns, which swaps try to replace */
  LONGEST_SPLICE = 16,
  MOST_SHAKES = 30,
  SWAPS_PER_SHAKE = 4
};

/* Multiply-adds for the refits of one move; small problems try every column. */
static const double MOVE_BUDGET = 2e7;
/* Multiply-adds for branch and bound. It gets PROOF_BUDGET, about a second, if it should end within
 * that when it visits one subset in PRUNING; otherwise only enough to confirm a clear winner. */
static const double PROOF_BUDGET = 5e9, PRUNING = 200, TRIAL_BUDGET = 1e8;
/* Multiply-adds for random restarts, if branch and bound did not end. */
static const double RESTART_BUDGET = 1e9;

static int free_count(const tl_search *search, const tl_subset *subset) {
  return subset->count - search->fixed;
}

/* How many refits each of `choices` choices can afford. */
static int affordable(const tl_search *search, const tl_subset *subset, int choices) {
  const double trials = MOVE_BUDGET / choices / tl_refit_cost(search, subset->count);
  return (int)fmin(MOST_TRIALS, fmax(LEAST_TRIALS, trials));
}

static tl_subset *copies(tl_context *context, const tl_search *search, const tl_subset *subset,
                         int count) {
  tl_subset *trials = TL_NEW(context, tl_subset, count);
  for (int k = 0; k < count; k++) {
    trials[k] = tl_subset_new(context, search);
    tl_subset_copy(subset, &trials[k]);
  }
  return trials;
}

/* Lists the `count` most promising columns to add, and returns how many there are. */
static int promising(tl_context *context, tl_search *search, tl_subset *subset, int count,
                     int *columns) {
  const tl_mark mark = tl_mark_now(context);
  double **scores = tl_columns_new(context, search->model->x.n, 1);
  tl_subset_refit(context, search, subset, scores[0]);
  tl_survey survey = tl_survey_inside(context, search, subset);
  tl_survey_outside(context, search, &survey);
  const tl_matrix v = tl_matrix_of(scores, search->model->x.n, 1);
  const double *gradient = tl_search_gradients(context, search, &v)[0];
  const int found = tl_survey_strongest(context, search, &survey, gradient, -1, count, columns);
  tl_release(context, mark);
  return found;
}

/* Adds up to `count` columns. False if none adds to the span. */
static bool grow(tl_context *context, tl_search *search, tl_subset *subset, int count) {
  const tl_mark mark = tl_mark_now(context);
  const int wanted = count > 1 ? count : affordable(search, subset, 1);
  int *columns = TL_NEW(context, int, wanted);
  const int found = promising(context, search, subset, wanted, columns);
  if (found > 0) {
    const int choices = count > 1 ? 1 : found;
    tl_subset *trials = copies(context, search, subset, choices);
    for (int k = 0; k < found; k++) tl_subset_add(&trials[k % choices], columns[k]);
    tl_subset_copy(tl_subsets_refit(context, search, trials, choices, NULL), subset);
  }
  tl_release(context, mark);
  return found > 0;
}

/* Drops the columns that are missed least, one at a time, until `count` are left. */
static void shrink(tl_context *context, tl_search *search, tl_subset *subset, int count) {
  while (subset->count > count) {
    const tl_mark mark = tl_mark_now(context);
    const int choices = tl_min(free_count(search, subset), affordable(search, subset, 1));
    const tl_survey survey = tl_survey_inside(context, search, subset);
    const int *weakest = tl_survey_weakest(context, search, &survey, choices);
    tl_subset *trials = copies(context, search, subset, choices);
    for (int k = 0; k < choices; k++) tl_subset_remove(&trials[k], weakest[k]);
    tl_subset_copy(tl_subsets_refit(context, search, trials, choices, NULL), subset);
    tl_release(context, mark);
  }
}

static bool take_if_better(const tl_search *search, const tl_subset *trial, tl_subset *subset) {
  const bool better = tl_search_improves(search, trial, subset);
  if (better) tl_subset_copy(trial, subset);
  return better;
}

/* Takes `length` promising columns in, and as many weak ones out. They come in two lots, so that
 * the second can hold the partners of columns that are of little use alone. */
static bool splice(tl_context *context, tl_search *search, tl_subset *subset, int length) {
  const tl_mark mark = tl_mark_now(context);
  tl_subset *trial = copies(context, search, subset, 1);
  grow(context, search, trial, length - length / 2);
  grow(context, search, trial, length / 2);
  shrink(context, search, trial, subset->count);
  const bool better = take_if_better(search, trial, subset);
  tl_release(context, mark);
  return better;
}

/* Refits without each weak column, and tries the best replacements for it. */
static bool swap(tl_context *context, tl_search *search, tl_subset *subset) {
  const tl_mark mark = tl_mark_now(context);
  const int n = search->model->x.n, drops = tl_min(free_count(search, subset), MOST_SWAPPED);
  tl_survey survey = tl_survey_inside(context, search, subset);
  tl_survey_outside(context, search, &survey);
  const int *weakest = tl_survey_weakest(context, search, &survey, drops);
  tl_subset *without = copies(context, search, subset, drops);
  double **scores = tl_columns_new(context, n, drops);
  for (int k = 0; k < drops; k++) tl_subset_remove(&without[k], weakest[k]);
  tl_subsets_refit(context, search, without, drops, scores);
  const tl_matrix v = tl_matrix_of(scores, n, drops);
  double **gradients = tl_search_gradients(context, search, &v);

  const int each = affordable(search, subset, drops);
  tl_subset *trials = copies(context, search, subset, drops * each);
  int columns[MOST_TRIALS], count = 0;
  for (int k = 0; k < drops; k++) {
    const int found =
        tl_survey_strongest(context, search, &survey, gradients[k], weakest[k], each, columns);
    for (int j = 0; j < found; j++) {
      tl_subset_copy(&without[k], &trials[count]);
      tl_subset_add(&trials[count++], columns[j]);
    }
  }
  const bool better =
      count > 0 &&
      take_if_better(search, tl_subsets_refit(context, search, trials, count, NULL), subset);
  tl_release(context, mark);
  return better;
}

static void improve(tl_context *context, tl_search *search, tl_subset *subset) {
  bool moved = free_count(search, subset) > 0;
  while (moved && !tl_search_is_perfect(search, subset)) {
    moved = swap(context, search, subset);
    for (int length = 2; !moved && length <= LONGEST_SPLICE; length *= 2)
      moved = splice(context, search, subset, length);
  }
}

static void enlarge(tl_context *context, tl_search *search, tl_subset *subset, int count) {
  while (subset->count < count && !tl_search_is_perfect(search, subset)) {
    const int step = tl_min(count - subset->count, 1 + free_count(search, subset) / 6);
    if (!grow(context, search, subset, step)) break;
  }
  improve(context, search, subset);
}

/* Replaces a few columns at random and swaps down again, as often as the budget allows. */
static void restart(tl_context *context, tl_search *search, tl_subset *subset, double effort) {
  const int p = search->model->x.p, drops = tl_min(free_count(search, subset), MOST_SWAPPED);
  if (drops < 2) return;
  const double refits =
      (affordable(search, subset, drops) + 1) * tl_refit_cost(search, subset->count);
  const double cost = SWAPS_PER_SHAKE * drops * (refits + (double)search->model->x.n * p);
  const tl_mark mark = tl_mark_now(context);
  tl_subset trial = tl_subset_new(context, search);
  tl_random random = tl_random_stream(0, (uint64_t)subset->count);
  for (int round = 1; round <= effort * fmin(MOST_SHAKES, RESTART_BUDGET / cost); round++) {
    tl_subset_copy(subset, &trial);
    for (int k = 0; k < 2 + round % 3; k++) {
      const int position = search->fixed + tl_random_below(&random, free_count(search, &trial));
      const int column = tl_random_below(&random, p);
      if (tl_subset_has(&trial, column)) continue;
      tl_subset_remove(&trial, position);
      tl_subset_add(&trial, column);
    }
    tl_subset_refit(context, search, &trial, NULL);
    while (swap(context, search, &trial)) continue;
    take_if_better(search, &trial, subset);
  }
  tl_release(context, mark);
}

/* The subset's free columns, the most useful first, and then all the others by their promise. */
static const int *order_columns(tl_context *context, tl_search *search, tl_subset *subset) {
  const int p = search->model->x.p, inside = free_count(search, subset);
  int *order = TL_NEW(context, int, p);
  const tl_survey survey = tl_survey_inside(context, search, subset);
  const int *weakest = tl_survey_weakest(context, search, &survey, inside);
  for (int k = 0; k < inside; k++) order[k] = subset->column[weakest[inside - 1 - k]];
  int count = inside + promising(context, search, subset, p - inside + 1, order + inside);
  bool *listed = TL_ZEROS(context, bool, p + 1);
  for (int k = 0; k < search->fixed; k++) listed[subset->column[k]] = true;
  for (int k = 0; k < count; k++) listed[order[k]] = true;
  for (int j = 0; j < p; j++)
    if (!listed[j]) order[count++] = j;
  return order;
}

/* True if the subset is, or has been made, the best of `count` columns. */
static bool prove(tl_context *context, tl_search *search, tl_subset *subset, int count,
                  double effort) {
  const int all = search->model->x.p + search->model->intercept, candidates = all - search->fixed;
  if (count == search->fixed || subset->count == all || tl_search_is_perfect(search, subset))
    return true;
  const double enumeration =
      tl_subsets_among(candidates, count - search->fixed) * tl_refit_cost(search, count);
  const bool can_bound = all < search->moments.rows;
  const bool in_reach = enumeration <= effort * PROOF_BUDGET * (can_bound ? PRUNING : 1);
  const double budget = effort * (in_reach ? PROOF_BUDGET : TRIAL_BUDGET);
  const double bounds = (count - search->fixed) * tl_refit_cost(search, all);
  if (enumeration > budget && !(can_bound && bounds < budget)) return false;
  const tl_mark mark = tl_mark_now(context);
  const int *order = order_columns(context, search, subset);
  const bool proven = tl_search_exhaust(context, search, order, candidates, count, budget, subset);
  tl_release(context, mark);
  return proven;
}

static void fit_fixed(tl_context *context, tl_search *search, const tl_sizes *sizes,
                      tl_subset *subset) {
  const tl_selection *model = search->model;
  if (model->intercept) tl_subset_add(subset, model->x.p);
  tl_subset_refit(context, search, subset, NULL);
  search->perfect = tl_selection_rounding(model, subset->loss);
  for (int k = 0; k < sizes->kept; k++) tl_subset_add(subset, sizes->keep[k]);
  tl_subset_refit(context, search, subset, NULL);
}

/* Each size starts from the one below, and then gets a second chance from the one above. */
static void search_sizes(tl_context *context, tl_search *search, const tl_sizes *sizes,
                         tl_subset *best, bool *proven) {
  const int intercept = search->model->intercept;
  const double effort = sizes->effort / sqrt(sizes->count);
  tl_subset trial = tl_subset_new(context, search);
  fit_fixed(context, search, sizes, &trial);
  for (int step = 0; step < sizes->count; step++) {
    if (sizes->reports_progress) tl_progress(context, (double)step / sizes->count);
    const int count = intercept + sizes->size[step];
    enlarge(context, search, &trial, count);
    proven[step] = prove(context, search, &trial, count, effort);
    if (!proven[step]) restart(context, search, &trial, effort);
    best[step] = tl_subset_new(context, search);
    tl_subset_copy(&trial, &best[step]);
  }
  for (int step = sizes->count - 2; step >= 0; step--) {
    if (proven[step]) continue;
    tl_subset_copy(&best[step + 1], &trial);
    shrink(context, search, &trial, intercept + sizes->size[step]);
    if (take_if_better(search, &trial, &best[step])) improve(context, search, &best[step]);
  }
  for (int step = 1; step < sizes->count; step++)
    take_if_better(search, &best[step - 1], &best[step]);
}

tl_status tl_best_subsets(tl_context *context, const tl_selection *model, const tl_sizes *sizes,
                          tl_fit_sink sink) {
  const tl_mark mark = tl_mark_now(context);
  const int room = model->intercept + sizes->size[sizes->count - 1] + LONGEST_SPLICE;
  tl_subset *best = TL_NEW(context, tl_subset, sizes->count);
  bool *proven = TL_NEW(context, bool, sizes->count);
  tl_search search;
  const tl_status status =
      tl_search_start(context, model, model->intercept + sizes->kept, room, &search);
  if (status == TL_OK) search_sizes(context, &search, sizes, best, proven);
  for (int step = 0; status == TL_OK && step < sizes->count; step++) {
    const tl_sparse_fit fit = {best[step].count,  best[step].column,
                               best[step].coef,   best[step].loss + best[step].beyond,
                               sizes->size[step], proven[step] ? 0 : NAN};
    sink.take(context, sink.data, step, &fit);
  }
  tl_release(context, mark);
  return status;
}
