/* Sums of the scores score_i x_i over rows that depend on each other. The middle of a sandwich is
 * the cross-product of these sums. Each `out` is column-major, with x->p columns. */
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

#endif
