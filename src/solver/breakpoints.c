#include "solver/breakpoints.h"

#include <stdbool.h>

enum { FEW_BREAKPOINTS = 12 };

static void swap(tl_breakpoint *a, tl_breakpoint *b) {
  const tl_breakpoint held = *a;
  *a = *b;
  *b = held;
}

/* Moves the points faster than `speed`, or as fast if `inclusive`, to the front. Returns their
 * number. */
static inline int move_to_front(tl_breakpoint *points, int count, double speed, bool inclusive) {
  int front = 0;
  for (int k = 0; k < count; k++) {
    const bool faster = inclusive ? points[k].speed >= speed : points[k].speed > speed;
    swap(points + k, points + front);
    front += faster;
  }
  return front;
}

/* Puts the fastest of the points first, with all its ties, and returns their number. */
static int lead_with_fastest(tl_breakpoint *points, int count) {
  int fastest = 0;
  for (int k = 1; k < count; k++) fastest = points[k].speed > points[fastest].speed ? k : fastest;
  if (count > FEW_BREAKPOINTS) return move_to_front(points, count, points[fastest].speed, true);
  swap(points, points + fastest);
  return 1;
}

int tl_exhaust_gain(tl_breakpoint *points, int count, double *gain) {
  int from = 0, to = count;
  while (from < count) {
    if (from == to) to = count; /* the sums disagreed in their last digits */
    tl_breakpoint *first = points + from;
    const int left = to - from;
    const int faster =
        left > FEW_BREAKPOINTS ? move_to_front(first, left, first[left / 2].speed, false) : 0;
    double cost = 0;
    for (int k = 0; k < faster; k++) cost += first[k].cost;
    if (cost > 0 && cost >= *gain) {
      to = from + faster;
    } else if (faster > 0) {
      *gain -= cost;
      from += faster;
    } else {
      for (const int end = from + lead_with_fastest(first, left); from < end; from++) {
        if (points[from].cost > 0 && points[from].cost >= *gain) return from;
        *gain -= points[from].cost;
      }
    }
  }
  return -1;
}
