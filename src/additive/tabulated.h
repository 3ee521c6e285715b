/* The design of an additive model, without its n x p matrix. Each term has a small table of its
 * basis at some nodes, and a row is a weighted sum of a few rows of that table: one for a factor or
 * a repeated value, two or four to interpolate. Products then cost a few operations for each term,
 * whatever its size (compare Wood, Li, Shaddick and Augustin 2017). */
#ifndef TL_ADDITIVE_TABULATED_H
#define TL_ADDITIVE_TABULATED_H

#include "base/context.h"

typedef struct {
  tl_matrix table;
  int width;           /* 0 if the table holds the n rows themselves */
  const int *node;     /* n x width rows of the table, from 0 */
  const double *share; /* n x width */
} tl_tabulated_term;

typedef struct {
  int n, p, count;
  const tl_tabulated_term *term;
} tl_tabulated;

/* out = X coef */
void tl_tabulated_product(tl_context *context, const tl_tabulated *x, const double *coef,
                          double *out);

/* out = X'v */
void tl_tabulated_sums(tl_context *context, const tl_tabulated *x, const double *v, double *out);

/* gram = X' diag(weight) X, with both triangles filled. Rows of weight zero cost nothing. */
void tl_tabulated_gram(tl_context *context, const tl_tabulated *x, const double *weight,
                       double *gram);

#endif
