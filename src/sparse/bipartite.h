/* Two crossed factors as a graph. The levels of the larger are stars, those of the smaller are
 * nodes, and each row is an edge between two. Eliminating the stars from Z'DZ leaves a Laplacian L
 * on the nodes, which is never formed. Vectors have a last entry for the ground, a node whose value
 * is 0 and that takes the place of any level with no column. */
#ifndef TL_SPARSE_BIPARTITE_H
#define TL_SPARSE_BIPARTITE_H

#include "sparse/laplacian.h"

typedef struct {
  int n, nodes;
  tl_compressed edges; /* each star's nodes, and the weight of its rows in each */
  double *to_ground;   /* follows edges.value: each node's weight in rows with no star */
  int *edge_of;        /* each row's place in those two */
  double *inverse;     /* of each star's weight, or 0 */
  int *hub;            /* each star's heaviest node */
  bool *is_grounded;
  tl_laplacian factor;
  tl_edge *sample;
} tl_bipartite;

/* `node_of` has each row's node, or `nodes` for none. The stars are the `count` lines `which` of
 * `columns`. */
tl_bipartite *tl_bipartite_new(tl_context *context, int nodes, const int *node_of,
                               const tl_compressed *columns, const int *which, int count);

/* Merges one node into the ground in each connected part that the rows with weight leave apart
 * from it. L is then definite on the others. Call it once. */
void tl_bipartite_ground(tl_context *context, tl_bipartite *graph, const double *weight);

/* Sets the weights, adds the share `ridge` of each node's own to the diagonal of L, and makes the
 * approximate factor. The same weights give the same factor. */
void tl_bipartite_factor(tl_context *context, tl_bipartite *graph, const double *weight,
                         double ridge);

/* out = L v for `width` vectors, 1 or TL_BATCH. */
void tl_bipartite_multiply(const tl_bipartite *graph, int width, const double *v, double *out);

#endif
