/* The scores score_i x_i, whose cross-product is the middle of a sandwich. Rows that depend on each
 * other are summed first, into a column-major `out` with x->p columns. */
#ifndef TL_INFER_SCORES_H
#define TL_INFER_SCORES_H

#include "base/context.h"

/* A row of `out` for each cluster. Clusters are numbered from 0 to count - 1. */
void tl_scores_by_cluster(tl_context *context, const tl_matrix *x, const double *score,
                          const int *cluster, int count, double *out);

/* A row for each of the x->n + lag windows of lag + 1 consecutive rows that meet the data. Their
 * cross-product is lag + 1 times the sum of Newey and West (1987), with Bartlett's weights. */
void tl_scores_by_window(tl_context *context, const tl_matrix *x, const double *score, int lag,
                         double *out);

/* Vectors with an entry for each row of a fit that minimises a smooth loss. */
typedef struct {
  int n;
  const double *score;
  const double *curvature; /* times the row's weight */
  const double *reach;     /* the root of x_i' H^-1 x_i */
  const double *norm;      /* |z_i| */
  double usual_norm;
} tl_score_rows;

/* Each row draws the fit towards itself, and so shrinks its own score. `out` has that undone as in
 * HC3, rising to HC4 (Cribari-Neto 2004) for rows that lie far out. */
void tl_scores_without_pull(tl_context *context, const tl_score_rows *rows, double *out);

#endif
