#include "sample/select.h"

#include "base/random.h"

#include <math.h>

/* Moves the entries below `pivot`, or at most `pivot`, to the front without branching on them. */
static inline int partition(double *v, int n, double pivot, bool inclusive) {
  int front = 0;
  for (int i = 0; i < n; i++) {
    const double value = v[i];
    v[i] = v[front];
    v[front] = value;
    front += inclusive ? value <= pivot : value < pivot;
  }
  return front;
}

static double median_of_three(double a, double b, double c) {
  const double low = a < b ? a : b, high = a < b ? b : a;
  const double capped = c < high ? c : high;
  return capped > low ? capped : low;
}

double tl_select(double *v, int n, int k) {
  tl_random random = {0};
  while (n > 1) {
    const double a = v[tl_random_below(&random, n)], b = v[tl_random_below(&random, n)];
    const double pivot = median_of_three(a, b, v[k]);
    int front = partition(v, n, pivot, false);
    if (k < front) {
      n = front;
      continue;
    }
    if (front == 0) { /* the pivot is the least: set aside its ties */
      front = partition(v, n, pivot, true);
      if (k < front || front == 0) break;
    }
    v += front;
    n -= front;
    k -= front;
  }
  return v[k];
}

double tl_rough_quantile(tl_context *context, const double *v, int n, double share, bool absolute) {
  const double rarer = fmin(share, 1 - share), on_rarer_side = n < 1000 ? 10 : 32;
  const int size = rarer * n > on_rarer_side ? (int)(on_rarer_side / rarer) : n;
  const tl_mark mark = tl_mark_now(context);
  double *sample = TL_NEW(context, double, size);
  /* One from each stratum, at an irregular place, so that sorted and periodic data do no harm. */
  const uint64_t stratum = ((uint64_t)n << 16) / (uint64_t)size;
  for (int k = 0; k < size; k++) {
    const uint64_t within = size < n ? (stratum * (((uint64_t)k * 40503) & 0xffff)) >> 16 : 0;
    const double value = v[((uint64_t)k * stratum + within) >> 16];
    sample[k] = absolute ? fabs(value) : value;
  }
  const double value = tl_select(sample, size, (int)fmax(0, fmin(size - 1, share * size)));
  tl_release(context, mark);
  return value;
}
