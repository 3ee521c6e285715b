/* Penalised paths. With c the standardised coefficients and c_g those of group g, each step solves
 *
 *   minimise  mean loss + lambda sum_g factor_g (mix |c_g| + (1 - mix) / 2 |c_g|^2).
 *
 * Columns are screened as the core screens rows: the problem is solved on a working set, one pass
 * over X checks the others against the dual, and any that fail join the set. */
#ifndef TL_SELECT_PATH_H
#define TL_SELECT_PATH_H

#include "select/model.h"

/* SCAD (Fan and Li 2001) and MCP (Zhang 2010) start from the convex fit at the same lambda, and
 * replace each norm's weight by the penalty's slope there, until none changes (Zou and Li 2008). */
typedef enum { TL_SHAPE_CONVEX, TL_SHAPE_SCAD, TL_SHAPE_MCP } tl_shape;

typedef struct {
  int groups;
  const int *start, *member; /* group g is member[start[g]], ..., member[start[g + 1] - 1] */
  const double *factor;      /* 0: always in, and alone in its group; infinite: never in */
  double mix;
  bool standardize;
  bool summed; /* is it weighed against the summed loss, instead of the mean? */
  tl_shape shape;
  double concavity;
  double knot;         /* the shape's first knot is at knot * lambda * mix * factor */
  bool start_unshrunk; /* reweight from the unpenalised fit instead */
} tl_penalty;

typedef struct {
  int count;
  const double *lambda; /* falling */
  bool relative;        /* are they multiples of the least lambda that selects nothing? */
  int max_slopes;       /* the path ends after the first step with more */
  double gap;           /* the relative duality gap, where the solution is not a vertex */
  bool reports_progress;
} tl_grid;

/* Gives the sink each step in turn. A relative grid also ends once the fit is all but perfect. */
tl_status tl_path(tl_context *context, const tl_selection *model, const tl_penalty *penalty,
                  const tl_grid *grid, tl_fit_sink sink);

#endif
