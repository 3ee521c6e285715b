/* Quantile regression under random right censoring: a sweep upward through the levels, each
 * solved from the vertex of the one before. y is the smaller of the event and censoring times. */
#ifndef TL_MODEL_CENSORED_H
#define TL_MODEL_CENSORED_H

#include "base/context.h"

typedef enum {
  TL_SWEEP_PORTNOY,    /* Portnoy (2003): censored mass is moved to the right, as in Kaplan-Meier */
  TL_SWEEP_PENG_HUANG, /* Peng and Huang (2008): the martingale equation of Nelson-Aalen */
  TL_SWEEP_RECURRENT   /* Sun et al. (2016): a level is a number of events, which end no risk */
} tl_sweep_method;

/* What happens at a row's y. A late entry is a row of its own; Portnoy's method takes none. */
enum { TL_ROW_ENTRY = -1, TL_ROW_CENSORED, TL_ROW_EVENT };

typedef struct {
  tl_matrix x; /* finite */
  const double *y;
  const int *event;     /* TL_ROW_* */
  const double *weight; /* with a mean near 1; zero leaves a row out */
  tl_sweep_method method;
  const double *grid; /* `levels` rising values, above 0 and, unless they count events, below 1 */
  int levels;
  bool every_vertex; /* Portnoy only: visit each change of plane from grid[0] to the last level */
} tl_censored;

/* The levels that the data identify, and a plane for each. */
typedef struct {
  int count;
  double *tau;
  double *coef; /* p x count */
} tl_censored_path;

/* The path lives in `context`. It ends early, with TL_OK, where the data run out; it is empty if
 * the rows that can carry a plane lack full rank. */
tl_status tl_censored_sweep(tl_context *context, const tl_censored *problem, tl_censored_path *out);

/* One sweep of the grid for each column of `weights`, on the threads. `coef` is
 * p x levels x weights->p, with NaN at the levels that a draw does not reach. */
tl_status tl_censored_draws(tl_context *context, const tl_censored *problem,
                            const tl_matrix *weights, double *coef);

#endif
