/* Approximate Cholesky factors of graph Laplacians (Kyng and Sachdeva 2016): Gaussian elimination
 * in which a sampled tree stands for the clique that each vertex leaves. The last vertex is the
 * ground, whose value is 0. */
#ifndef TL_SPARSE_LAPLACIAN_H
#define TL_SPARSE_LAPLACIAN_H

#include "sparse/compressed.h"
#include "sparse/sparsify.h"

/* Vectors come alone or in batches, whose entry j of vector k is at j * TL_BATCH + k. A graph's
 * edges are then read once for the whole batch. */
enum { TL_BATCH = 4 };

typedef struct {
  int *order;           /* of elimination */
  tl_compressed shares; /* line t: the neighbours of order[t], and their shares of its weight */
  double *inverse;      /* of that weight, or 0 */
  int room;             /* in `shares` */
} tl_laplacian;

/* For graphs of up to `edges` edges. */
tl_laplacian tl_laplacian_new(tl_context *context, int vertices, int edges);

/* Overwrites `edges`. Every vertex that has an edge must have a path to the ground. */
void tl_laplacian_factor(tl_context *context, tl_laplacian *factor, tl_edge *edges, int count,
                         tl_random *random);

/* v = L^-1 v for `width` vectors, 1 or TL_BATCH. A vertex with no edge gets 0. */
void tl_laplacian_solve(const tl_laplacian *factor, int width, double *v);

#endif
