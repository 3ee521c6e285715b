/* Random graphs with few edges whose Laplacians are close to those of graphs with many. */
#ifndef TL_SPARSE_SPARSIFY_H
#define TL_SPARSE_SPARSIFY_H

#include "base/context.h"
#include "base/random.h"

typedef struct {
  int from, to;
  double weight;
} tl_edge;

/* The `degree` edges of one vertex. */
typedef struct {
  int degree;
  const int *vertex;
  const double *weight;
} tl_star;

/* Eliminating the star's centre leaves a clique, with weights w_i w_j / sum(w). Writes a random
 * tree that equals it on average (Gao, Kyng and Spielman 2023), and returns its number of edges.
 * `scratch` has room for `degree` edges. */
int tl_sample_clique(tl_star star, tl_random *random, tl_edge *scratch, tl_edge *out);

enum { TL_SAMPLED_DEGREE = 8 };

/* Keeps at most TL_SAMPLED_DEGREE edges a vertex, reweighted, and returns how many. What was
 * connected stays so, and edges that carry much of some cut's weight are kept as they are. */
int tl_sparsify(tl_context *context, int vertices, tl_edge *edges, int count, tl_random *random);

#endif
