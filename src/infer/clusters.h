/* How few clusters a direction of the estimate rests on. Cluster g has the leverage matrix
 * L_g = sum over its rows of weight_i z_i z_i', where z = X `basis` and the L_g add up to I. */
#ifndef TL_INFER_CLUSTERS_H
#define TL_INFER_CLUSTERS_H

#include "base/context.h"

typedef struct {
  tl_matrix x, basis;
  const double *weight; /* NULL for ones */
  const int *cluster;   /* from 0 */
  int count;
} tl_clustering;

/* The columns of `axes` get the eigenvectors of sum_g L_g^2, along which the leverage is most
 * concentrated, and `df` Bell and McCaffrey's (2002) degrees of freedom along each. Returns false,
 * with neither set, if no cluster has a hundredth of the leverage in any direction. */
bool tl_cluster_degrees(tl_context *context, const tl_clustering *clustering, double *axes,
                        double *df);

#endif
