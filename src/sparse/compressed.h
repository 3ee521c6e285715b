/* Sparse matrices, as lists of entries and as compressed rows or columns. */
#ifndef TL_SPARSE_COMPRESSED_H
#define TL_SPARSE_COMPRESSED_H

#include "base/context.h"

/* An n x p matrix of `count` entries in any order; those in the same place add up. */
typedef struct {
  int n, p, count;
  const int *row, *column;
  const double *value; /* NULL: all 1 */
} tl_entries;

/* Line k, a row or a column, has the entries start[k], ..., start[k + 1] - 1. */
typedef struct {
  int lines, length;
  int *start, *index;
  double *value; /* NULL: all 1 */
} tl_compressed;

static inline double tl_compressed_value(const tl_compressed *a, int entry) {
  return a->value ? a->value[entry] : 1;
}

static inline int tl_line_count(const tl_compressed *a, int line) {
  return a->start[line + 1] - a->start[line];
}

/* Have the two lines the same indices, in the same order? */
bool tl_lines_match(const tl_compressed *a, int j, int k);

/* out = Z v */
void tl_entries_multiply(const tl_entries *z, const double *v, double *out);

/* The columns, each with its entries in the order given. */
tl_compressed tl_compress_columns(tl_context *context, const tl_entries *entries);

/* Rows from columns or the reverse, with rising indices. Line order[k] gets the index k; `order`
 * may be NULL. */
tl_compressed tl_compressed_transpose(tl_context *context, const tl_compressed *a,
                                      const int *order);

/* out = A v and sum += A'v, over a range of the rows `a`. */
void tl_compressed_multiply(const tl_compressed *a, tl_range rows, const double *v, double *out);
void tl_compressed_accumulate(const tl_compressed *a, tl_range rows, const double *v, double *sum);

#endif
