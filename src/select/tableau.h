/* The lasso's own simplex. It pivots as the core's does on the data and penalty rows of pivot.c,
 * but a column whose penalty row is in the basis is idle at zero, and costs nothing but its edge.
 * So a pivot takes k (n + 2 W) multiply-adds for k active columns of W, and columns come and go
 * without a new start. It does not whiten; what it cannot certify is left to the core.
 *
 * tableau_edges.c   the basis and its inverse
 * tableau_pivot.c   the pivots
 * tableau_window.c  the same on the rows near the plane
 * tableau_check.c   the certificate, and the answer
 *
 * Coordinates are the coefficients of columns scaled to a root mean square of 1. */
#ifndef TL_SELECT_TABLEAU_H
#define TL_SELECT_TABLEAU_H

#include "kernel/dense.h"
#include "kernel/wide_edges.h"
#include "select/working.h"
#include "solver/breakpoints.h"

/* A place in the basis holds a row of data or an idle slot; the other is -1. */
typedef struct {
  int row, slot;
} tl_place;

struct tl_tableau {
  tl_context *context;
  tl_working *working;
  tl_slopes slopes;
  int n, first_active, room;
  double tolerance, response_spread;
  bool stale; /* the working fit has moved without it */

  /* By slot, as they were at the last solve. */
  int slots, *column;
  const double *const *slot_values;
  double *unit, *price, *gradient; /* gradient: of the rows of data outside the basis */
  int *slot_of;                    /* by column of x */

  /* By place. An edge has a component for each active slot, and 1 for its own idle slot. */
  int places;
  tl_edges edges; /* its p counts the components, and its width is `places`, padded */
  tl_place *place;
  double *lo, *hi, *factor;

  /* By component. */
  int *active;
  const double **values;
  double **component, *direction, *scratch;

  /* By row: the data, and from `first_active` on the penalty row of each component. A residual is
   * never 0, since its sign is the row's side; it is infinite for the basis and absent rows. */
  double *residual, *change, *speed, *nudge;
  double *dual; /* the data's; 0 in the basis */
  int *listed;
  tl_breakpoint *breakpoints;
};

static inline tl_matrix tl_tableau_columns(const tl_tableau *t) {
  return (tl_matrix){t->n, t->edges.p, t->values};
}

/* Brings the working set's tableau up to date with its columns and penalties, making it first if
 * need be. It outlives the working set's cache. */
tl_tableau *tl_tableau_follow(tl_context *context, tl_working *working);

/* Rebuilds the edges through the working fit's basis. The residuals must then be measured. */
void tl_tableau_rebuild(tl_tableau *t);

/* Gives the idle slot in `place` a component, so that its edge can be followed. */
void tl_tableau_activate(tl_tableau *t, int place);

/* Puts the row `at`, of data or of a component, in `place`. */
void tl_tableau_exchange(tl_tableau *t, int place, int at);

/* The gradient along each edge, afresh. */
void tl_tableau_update_rates(tl_tableau *t);

/* out = sum over places of v[place] times its edge's components */
void tl_tableau_mix_edges(const tl_tableau *t, const double *v, double *out);

/* Pivots until no edge leads down. Returns the number of pivots, or -1 if it went astray. */
int tl_tableau_descend(tl_tableau *t);

/* The share of the rows that the next solve should bring near the plane; 1 if it is not small. */
double tl_window_share(const tl_working *working);

/* tl_tableau_descend() on that share of the rows. The others' residuals must then be measured. */
int tl_tableau_descend_nearby(tl_tableau *t, double share);

/* Solves the working problem. False if the answer could not be certified. */
bool tl_tableau_solve(tl_context *context, tl_working *working);

#endif
