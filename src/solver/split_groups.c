/* A band can miss the quantile of a small group, whose dummy is then free to run off. */
#include "solver/split.h"

/* A column marks a small group if it is zero in all rows but one in so many. */
enum { ROWS_PER_MEMBER = 8 };

/* Can the duals of the rows kept balance the pull on column j, with room to spare? */
static bool holds_column(const tl_problem *kept, int j) {
  double least = kept->pull[j], most = least;
  for (int i = 0; i < kept->x.n; i++) {
    const double x = kept->x.column[j][i];
    if (x == 0) continue;
    least += x * (x > 0 ? tl_slope_lo : tl_slope_hi)(&kept->slopes, i);
    most += x * (x > 0 ? tl_slope_hi : tl_slope_lo)(&kept->slopes, i);
  }
  return least < 0 && most > 0;
}

int tl_split_restore_groups(tl_context *context, tl_split *split) {
  const tl_matrix *x = &split->whole->problem.x;
  const int before = split->kept.problem.x.n, room = x->n / ROWS_PER_MEMBER;
  int *members = TL_NEW(context, int, room + 1);
  for (int j = 0; j < x->p; j++) {
    if (holds_column(&split->kept.problem, j)) continue;
    int count = 0;
    for (int i = 0; i < x->n && count <= room; i++)
      if (x->column[j][i] != 0 && tl_is_set_aside(split, i)) members[count++] = i;
    if (count <= room) tl_split_restore(context, split, members, count);
  }
  return split->kept.problem.x.n - before;
}
