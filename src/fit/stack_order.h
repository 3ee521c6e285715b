/* Keeping each level's plane below the next at every row. Few of those constraints bind, so they
 * join the problem only as they are broken. */
#ifndef TL_FIT_STACK_ORDER_H
#define TL_FIT_STACK_ORDER_H

#include "base/context.h"
#include "base/problem.h"

typedef struct {
  tl_matrix x;
  const double *weight; /* NULL, or 0 for a row at which the planes may cross */
  int levels;
  double slack; /* a crossing up to this is rounding */
  bool *held;   /* n for each level but the last: is it kept below the next at this row? */
} tl_order;

/* Holds the levels at the rows where they cross most, and returns how many constraints that adds.
 * `coef` has each level's coefficients in turn. */
int tl_order_tighten(tl_context *context, const tl_order *order, const double *coef);

/* The rows held at one level, as constraints on the next level's coefficients less its own. */
tl_problem tl_order_rows(tl_context *context, const tl_order *order, int level);

#endif
