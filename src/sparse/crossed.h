/* The normal equations of two large crossed factors and a border of other columns, in nearly linear
 * time. An exact factor would fill in, so they are solved by conjugate gradients.
 *
 * Eliminating the larger factor leaves [L C; C' E], where L is the Laplacian of sparse/bipartite.h.
 * With Y near L^-1 C, taking Y from the border turns that into [L R; R' S], with R = C - L Y and
 * S = E - C'Y - Y'R. As R is small, the factors of L and S precondition it. */
#ifndef TL_SPARSE_CROSSED_H
#define TL_SPARSE_CROSSED_H

#include "sparse/gram.h"

typedef struct tl_crossed tl_crossed;

/* If the columns of `gram` are mostly the indicators of two factors, numbers them as the smaller,
 * the border and the larger, and returns the smaller one's number of columns. Otherwise 0. */
int tl_crossed_number(tl_context *context, tl_sparse_gram *gram);

/* For columns so numbered. Sets the rows of `gram`, and borrows them. */
tl_crossed *tl_crossed_new(tl_context *context, tl_sparse_gram *gram, int nodes);

/* The same equations with `count` dense columns X after the others. The two share their storage,
 * so only the one that was factored last can be solved. */
tl_crossed *tl_crossed_widen(tl_context *context, const tl_crossed *narrow, int count);

/* Marks enough columns for the rest to be independent on the rows with weight; solves give those
 * zero. Borrows `left_out`. Call it once, before anything below and before widening. */
tl_status tl_crossed_reduce(tl_context *context, tl_crossed *self, const double *weight,
                            bool *left_out);

/* `cross` has the columns of [Z X]'DX, and is borrowed; NULL if there is no X. */
void tl_crossed_factor(tl_context *context, tl_crossed *self, const double *weight,
                       double *const *cross);

/* v = ([Z X]'D[Z X])^-1 v, with that relative error in the fitted values. */
void tl_crossed_solve(tl_context *context, const tl_crossed *self, double tolerance, double *v);

#endif
