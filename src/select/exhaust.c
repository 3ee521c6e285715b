/* Branch and bound over subsets (Furnival and Wilson 1974). More columns never fit worse, so the
 * fit on all that a branch may still take bounds every subset in it. */
#include "select/search.h"

/* A bound is tried where it could save this many times its cost. */
static const double BOUND_PAYOFF = 3;

typedef struct {
  const tl_search *search;
  const int *order;
  int candidates, count;
  double budget;
  tl_subset *best;
  int *chosen;
  tl_subset trial; /* with room for every candidate */
  double *start;   /* p + 1: the first best's coefficients, by column */
} tree;

double tl_subsets_among(int candidates, int taken) {
  double count = 1;
  for (int k = 0; k < taken; k++) count *= (double)(candidates - k) / (k + 1);
  return count;
}

/* The fit on the first `depth` chosen columns and the candidates from `rest` on. */
static const tl_subset *try_columns(tl_context *context, tree *walk, int depth, int rest) {
  tl_subset *trial = &walk->trial;
  trial->count = 0;
  for (int k = 0; k < depth; k++) tl_subset_add(trial, walk->chosen[k]);
  for (int k = rest; k < walk->candidates; k++) tl_subset_add(trial, walk->order[k]);
  for (int k = 0; k < trial->count; k++) trial->coef[k] = walk->start[trial->column[k]];
  tl_poll(context);
  tl_subset_refit(context, walk->search, trial, NULL);
  walk->budget -= tl_refit_cost(walk->search, trial->count);
  return trial;
}

static bool is_hopeless(tl_context *context, tree *walk, int depth, int rest) {
  const tl_search *search = walk->search;
  const int left = walk->candidates - rest;
  const double cost = tl_refit_cost(search, depth + left);
  const double saving =
      tl_subsets_among(left, walk->count - depth) * tl_refit_cost(search, walk->count);
  if (depth + left >= search->moments.rows || saving < BOUND_PAYOFF * cost || cost > walk->budget)
    return false;
  return !tl_search_improves(search, try_columns(context, walk, depth, rest), walk->best);
}

/* False if the budget ran out. */
static bool explore(tl_context *context, tree *walk, int depth, int from) {
  if (walk->budget <= 0) return false;
  if (depth == walk->count) {
    const tl_subset *trial = try_columns(context, walk, depth, walk->candidates);
    if (tl_search_improves(walk->search, trial, walk->best)) tl_subset_copy(trial, walk->best);
    return true;
  }
  for (int next = from; next + walk->count - depth <= walk->candidates; next++) {
    if (next > from && is_hopeless(context, walk, depth, next)) break;
    walk->chosen[depth] = walk->order[next];
    if (!explore(context, walk, depth + 1, next + 1)) return false;
  }
  return true;
}

bool tl_search_exhaust(tl_context *context, const tl_search *search, const int *order,
                       int candidates, int count, double budget, tl_subset *best) {
  const tl_mark mark = tl_mark_now(context);
  const int all = search->fixed + candidates;
  tree walk = {.search = search,
               .order = order,
               .candidates = candidates,
               .count = tl_min(count, all),
               .budget = budget,
               .best = best,
               .chosen = TL_NEW(context, int, all),
               .trial = {.column = TL_NEW(context, int, all), .coef = TL_NEW(context, double, all)},
               .start = TL_ZEROS(context, double, search->model->x.p + 1)};
  for (int k = 0; k < search->fixed; k++) walk.chosen[k] = best->column[k];
  for (int k = 0; k < best->count; k++) walk.start[best->column[k]] = best->coef[k];
  const bool finished = explore(context, &walk, search->fixed, 0);
  tl_release(context, mark);
  return finished;
}
