/* What the structure and the algebra of sparse/crossed.h share. */
#ifndef TL_SPARSE_CROSSED_STATE_H
#define TL_SPARSE_CROSSED_STATE_H

#include "sparse/bipartite.h"
#include "sparse/crossed.h"

struct tl_crossed {
  tl_bipartite *graph;
  tl_compressed rows;   /* of Z: the nodes, then the `sparse` border columns, then the stars */
  int sparse, border;   /* the border's columns in Z, and with those of X */
  tl_compressed links;  /* each star's products with the sparse border columns */
  int *link_of;         /* for each entry of `rows` in the border, its place in `links` or -1 */
  const bool *left_out; /* for the columns of Z */
  double *const *cross;
  double **c, **y, **r;       /* a row for each node and the ground */
  double *s, *factor, *scale; /* S, its Cholesky factor, and the border's squared lengths */
};

/* Sets the links, and the sparse border's parts of C, E (in `s`) and `scale`. Zeroes the rest. */
void tl_crossed_fill(tl_context *context, const tl_crossed *self, const double *weight);

#endif
