/* One problem from pieces that each bear on a stretch of the coefficients. */
#ifndef TL_FIT_STACK_JOIN_H
#define TL_FIT_STACK_JOIN_H

#include "design/sparse.h"
#include "fit/fit.h"
#include "linalg/whiten.h"

typedef struct {
  tl_problem rows;
  int first;       /* the coefficient that its first column bears on */
  bool difference; /* it bears on the next stretch less this one */
} tl_piece;

/* What a sparse solve needs: a whitening of the columns that every stretch has. */
typedef struct {
  tl_whitening whitening;
  tl_sparse_library library;
} tl_sparse_route;

typedef struct {
  int count, width; /* of the pieces; of all the coefficients */
  tl_piece *piece;
  const tl_sparse_route *sparse; /* NULL: always dense. Otherwise no piece may have a pull. */
} tl_pieces;

/* Fills the coefficients, NaN where aliased, the loss, and if there is room the first `wanted`
 * residuals; adds to the iterations. `hint` may be NULL. */
tl_status tl_solve_pieces(tl_context *context, const tl_pieces *pieces, const tl_hint *hint,
                          int wanted, tl_solution *out);

#endif
