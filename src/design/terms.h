/* The columns of a model's terms, built from its variables. */
#ifndef TL_DESIGN_TERMS_H
#define TL_DESIGN_TERMS_H

#include "base/context.h"

/* One variable of a term. With `codes`, row i is row codes[i] - 1 of `values` (a factor's
 * contrasts), or missing if codes[i] < 1. Without, it is row i of `values`. */
typedef struct {
  tl_matrix values;
  const int *codes;
} tl_variable;

/* Every product of one column from each variable, the first variable's changing fastest. A term
 * with no variables is a column of ones. */
typedef struct {
  int count;
  const tl_variable *variables;
} tl_term;

int tl_term_width(const tl_term *term);

/* Fills `out` with the n rows of each term's columns in turn. `missing` stands for a missing code.
 */
void tl_terms_expand(tl_context *context, const tl_term *terms, int count, int n, double missing,
                     double *const *out);

/* out[j] = the sum of squares of column j. It is NaN exactly when the column holds a NaN, and if it
 * is finite then so is every entry. */
void tl_column_squares(tl_context *context, const tl_matrix *x, double *out);

#endif
