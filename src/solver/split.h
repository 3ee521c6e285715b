/* Setting aside the rows far from a plane (Portnoy and Koenker 1997). While such a row stays on its
 * side its cost is linear, so it joins the pull. An optimum of the rows kept that leaves all the
 * others on their sides is an optimum of the whole. Needs finite slopes. */
#ifndef TL_SOLVER_SPLIT_H
#define TL_SOLVER_SPLIT_H

#include "kernel/screen.h"
#include "solver/screening.h"

/* The candidates for the basis: the rows in a band round a plane, whose side is not yet known. */
typedef struct {
  tl_band band;
  double rows;             /* about how many lie in it */
  const double *residuals; /* of all the rows from the plane, or NULL if not known */
} tl_candidates;

typedef struct {
  const tl_screening *whole;
  tl_screening kept;
  int *origin;             /* the kept rows' numbers in the whole */
  uint8_t *above, *below;  /* a bit for each row set aside */
  tl_matrix table;         /* all that the whole has for each row, x first */
  double *pull, **columns; /* columns: the table's kept rows */
  int capacity;
} tl_split;

static inline bool tl_is_set_aside(const tl_split *split, int row) {
  return (split->above[row / 8] | split->below[row / 8]) >> (row % 8) & 1;
}

/* What tl_split_check() found. */
typedef struct {
  int count, *rows; /* set aside on the wrong side */
  bool ties;        /* some row set aside lies on the plane */
} tl_misplaced;

/* One pass. Keeps the candidates round the plane `coef`. Returns false, and no split, if they are
 * over three quarters of the rows. */
bool tl_split_rows(tl_context *context, const tl_screening *whole, const double *coef,
                   const tl_candidates *candidates, tl_split *out);

/* One pass at `out->coef`. Fills the residuals, fitted values and loss if `out` has room. */
tl_misplaced tl_split_check(tl_context *context, const tl_split *split, tl_solution *out);

/* Brings rows back, after those already kept. */
void tl_split_restore(tl_context *context, tl_split *split, const int *rows, int count);

/* Brings back each small group whose coefficient the rows kept leave unbounded. Counts the rows. */
int tl_split_restore_groups(tl_context *context, tl_split *split);

/* One row that can stand for the pull, if the whole has none. Its cost is the linear cost of the
 * rows set aside, cut off at zero: still no more than their true cost, but bounded below. */
tl_problem tl_split_summary(tl_context *context, const tl_split *split);

/* Completes `out`, once checked, from the solution `inner` of the rows kept. */
void tl_split_finish(const tl_split *split, const tl_solution *inner, bool ties, tl_solution *out);

#endif
