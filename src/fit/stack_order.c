#include "fit/stack_order.h"

#include "linalg/matrix.h"

#include <math.h>
#include <string.h>

/* Rows added at once between two levels, for each coefficient. */
enum { ROWS_PER_COEFFICIENT = 3 };

/* Lists up to `most` rows with the greatest values above `least`, falling. Equal values mostly come
 * from equal rows, so only the first of them counts. */
static int greatest_rows(const double *value, int n, double least, int most, int *rows) {
  int count = 0;
  for (int i = 0; i < n; i++) {
    if (!(value[i] > least)) continue;
    int place = count;
    while (place > 0 && value[rows[place - 1]] < value[i]) place--;
    if (place > 0 && value[rows[place - 1]] == value[i]) continue;
    count = tl_min(count + 1, most);
    memmove(rows + place + 1, rows + place, (size_t)(count - 1 - place) * sizeof *rows);
    rows[place] = i;
    if (count == most) least = value[rows[most - 1]];
  }
  return count;
}

int tl_order_tighten(tl_context *context, const tl_order *order, const double *coef) {
  const int n = order->x.n, p = order->x.p, most = ROWS_PER_COEFFICIENT * p;
  const tl_mark mark = tl_mark_now(context);
  double *difference = TL_NEW(context, double, p), *excess = TL_NEW(context, double, n);
  int *rows = TL_NEW(context, int, most), added = 0;
  for (int k = 0; k + 1 < order->levels; k++, coef += p) {
    bool *held = order->held + tl_offset(n, k);
    for (int j = 0; j < p; j++) difference[j] = coef[j] - coef[p + j];
    tl_matrix_combine(context, &order->x, 1, difference, NULL, excess);
    /* What is left at the rows already held shows how much rounding there is. */
    double rounding = order->slack;
    for (int i = 0; i < n; i++) {
      if (held[i]) rounding = fmax(rounding, 2 * excess[i]);
      if (order->weight && order->weight[i] == 0) excess[i] = 0;
    }
    const int count = greatest_rows(excess, n, rounding, most, rows);
    for (int m = 0; m < count; m++) held[rows[m]] = true;
    added += count;
    tl_poll(context);
  }
  tl_release(context, mark);
  return added;
}

tl_problem tl_order_rows(tl_context *context, const tl_order *order, int level) {
  const int n = order->x.n;
  const bool *held = order->held + tl_offset(n, level);
  int count = 0;
  for (int i = 0; i < n; i++) count += held[i];
  int *rows = TL_NEW(context, int, count);
  for (int i = 0, m = 0; m < count; i++)
    if (held[i]) rows[m++] = i;
  return (tl_problem){tl_matrix_rows(context, &order->x, rows, count),
                      TL_ZEROS(context, double, count),
                      {.hi = INFINITY},
                      NULL};
}
