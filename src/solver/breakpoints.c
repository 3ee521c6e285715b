#include "solver/breakpoints.h"

#include <stdbool.h>

enum { FEW_BREAKPOINTS = 12 };

static void swap(tl_breakpoint *a, tl_breakpoint *b) {
  const tl_breakpoint held = *a;
  *a = *b;
  *b = held;
}

/* Moves the points faster than `speed` to the front, and returns their number and cost. */
static int move_faster_first(tl_breakpoint *points, int count, double speed, double *cost) {
  int front = 0;
  for (int k = 0; k < count; k++) {
    const bool faster = points[k].speed > speed;
    swap(points + k, points + front);
    front += faster;
  }
  *cost = 0;
  for (int k = 0; k < front; k++) *cost += points[k].cost;
  return front;
}

int tl_exhaust_gain(tl_breakpoint *points, int count, double *gain) {
  int from = 0, to = count;
  while (from < count) {
    if (from == to) to = count; /* the sums disagreed in their last digits */
    int pivot = from + (to - from) / 2;
    for (int k = from; to - from <= FEW_BREAKPOINTS && k < to; k++)
      pivot = points[k].speed > points[pivot].speed ? k : pivot;
    if (to - from > FEW_BREAKPOINTS) {
      double cost;
      swap(points + pivot, points + to - 1);
      const int faster =
          move_faster_first(points + from, to - from - 1, points[to - 1].speed, &cost);
      if (cost > 0 && cost >= *gain) {
        swap(points + to - 1, points + from + faster);
        to = from + faster;
        continue;
      }
      *gain -= cost;
      from += faster;
      pivot = to - 1;
    }
    swap(points + from, points + pivot);
    if (points[from].cost > 0 && points[from].cost >= *gain) return from;
    *gain -= points[from++].cost;
  }
  return -1;
}
