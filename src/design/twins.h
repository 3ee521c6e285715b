/* Twins are sparse columns with entries in the same rows, such as a group's indicator and its own
 * trend in calendar time. They can be too nearly parallel for Z'Z to tell apart, and making them
 * orthogonal fills in nothing. */
#ifndef TL_DESIGN_TWINS_H
#define TL_DESIGN_TWINS_H

#include "sparse/compressed.h"

typedef struct {
  tl_entries z;   /* each column less its least-squares fit on its earlier twins */
  int *previous;  /* each column's latest earlier twin, or -1; NULL if nothing was changed */
  double **taken; /* the coefficients of that fit, on the new columns, latest first */
} tl_twins;

/* Orthogonal under `weight`. A column that its twins explain becomes zero on the rows that have
 * any. Borrows `z`. */
tl_twins tl_separate_twins(tl_context *context, const tl_entries *z, const double *weight);

/* In place: coefficients of the new columns to those of the old, and a pull the other way. */
void tl_twins_expand(const tl_twins *twins, double *coef);
void tl_twins_pull(const tl_twins *twins, double *pull);

#endif
