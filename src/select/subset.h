/* Best subsets: the least loss with at most so many slopes. A local search by splicing (Zhu et al.
 * 2020) and swaps finds a subset, judging every move by an exact refit. Branch and bound then
 * proves it best, or finds the best, where that is cheap. */
#ifndef TL_SELECT_SUBSET_H
#define TL_SELECT_SUBSET_H

#include "select/model.h"

typedef struct {
  int count;
  const int *size; /* rising; they count the kept columns */
  int kept;
  const int *keep;
  double effort; /* a multiple of the usual work for branch and bound, and for restarts */
  bool reports_progress;
} tl_sizes;

/* Gives the sink each size's fit in turn; its `gap` is 0 if it is proven best, and NaN if not. */
tl_status tl_best_subsets(tl_context *context, const tl_selection *model, const tl_sizes *sizes,
                          tl_fit_sink sink);

#endif
