/* The Gram matrix Z' diag(weight) Z of a sparse matrix, in the form that sparse/schur.h takes. */
#ifndef TL_SPARSE_GRAM_H
#define TL_SPARSE_GRAM_H

#include "sparse/compressed.h"

typedef struct {
  tl_compressed rows, columns; /* of Z, with its columns renumbered */
  int *order;                  /* the original number of each column */
  int core;                    /* any two later columns have the same rows, or none in common */
  tl_compressed upper;
  /* If rows are short, what each adds to the entries of `upper`; otherwise it has no lines. */
  tl_compressed products;
  double work;
} tl_sparse_gram;

/* Finds the columns and their numbering. */
tl_sparse_gram tl_sparse_gram_new(tl_context *context, const tl_entries *z);

/* Finds the rest, but for the values of `upper`. */
void tl_sparse_gram_analyse(tl_context *context, tl_sparse_gram *gram);

/* Sets the values of `upper`. */
void tl_sparse_gram_fill(tl_context *context, const tl_sparse_gram *gram, const double *weight);

/* The whole p x p matrix, in the original numbering. */
void tl_entries_gram(tl_context *context, const tl_entries *z, const double *weight, double *out);

#endif
