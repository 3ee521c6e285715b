/* The Barrodale-Roberts (1974) simplex for the problem of base/problem.h, on a p x p basis.
 *
 * It works on whitened rows of unit length, so nothing depends on units or conditioning. Once its
 * steps are short it watches only the rows near the plane, so a warm start or a parametric step
 * costs far less than a pass over X. After any of the changes below it goes on from its vertex. */
#ifndef TL_SOLVER_SIMPLEX_H
#define TL_SOLVER_SIMPLEX_H

#include "base/problem.h"
#include "linalg/whiten.h"

typedef struct tl_simplex tl_simplex;

/* Lives in `context`, starts at the least-squares fit, and borrows the problem's x and y. Returns
 * NULL if the rows that are present lack full column rank, or if the data are not finite. */
tl_simplex *tl_simplex_new(tl_context *context, const tl_problem *problem);

/* The same, started as by tl_simplex_start() if `coef` is given, with p `rows` or none. A
 * `preconditioner` spares whitening the rows if it suits them, and a lack of rank then shows as
 * TL_UNBOUNDED. Without `coef` it must be the rows' own. */
tl_simplex *tl_simplex_new_at(tl_context *context, const tl_problem *problem,
                              const tl_preconditioner *preconditioner, const double *coef,
                              const int *rows);

/* Starts again from the point `coef` (NULL: zero), moved to pass through as many of the `count`
 * given rows as are independent, in their order. */
void tl_simplex_start(tl_simplex *simplex, const double *coef, const int *rows, int count);

/* pull += scale * change. Adding t w_i to both slopes of every row is adding t X'w to the pull. */
void tl_simplex_add_pull(tl_simplex *simplex, double scale, const double *change);

/* Gives one row new, finite slopes. */
void tl_simplex_set_slopes(tl_simplex *simplex, int row, double lo, double hi);

/* Pivots to an optimum, checks it against the original rows, and fills `out`. A few passes.
 * TL_OK, TL_UNBOUNDED, TL_INFEASIBLE or TL_ITERATION_LIMIT. */
tl_status tl_simplex_solve(tl_simplex *simplex, tl_solution *out);

/* Pivots to an optimum without those passes: for sequences of small changes, with finite slopes.
 * The rows are checked again every so many pivots. */
tl_status tl_simplex_descend(tl_simplex *simplex);

/* Parametric pivoting, from an optimum. Adds up to `limit` times `change` to the pull, stopping
 * where the vertex ceases to be optimal, and then pivots once. `*travelled` is the multiple added,
 * which is `limit` if there was no pivot. With ties it may be 0, and the plane may stay where it
 * is. TL_UNBOUNDED if no optimum lies beyond. */
tl_status tl_simplex_advance(tl_simplex *simplex, const double *change, double limit,
                             double *travelled);

/* The current vertex, solved from the original rows: O(p^2). */
void tl_simplex_coef(tl_simplex *simplex, double *coef);

/* Its p rows, valid until the next pivot; -1 for a place not yet filled. */
const int *tl_simplex_basis(const tl_simplex *simplex);

/* The dual of one row: its `hi` above the plane, its `lo` below, and in between in the basis.
 * Rows on the plane but outside the basis have been given a side. */
double tl_simplex_dual(tl_simplex *simplex, int row);

/* 1 above the plane, -1 below, 0 in the basis. */
int tl_simplex_side(const tl_simplex *simplex, int row);

/* Has `moved` called whenever a row's side changes. It must not change the simplex. */
typedef void (*tl_side_watcher)(void *data, int row, int old_side, int new_side);
void tl_simplex_watch(tl_simplex *simplex, tl_side_watcher moved, void *data);

#endif
