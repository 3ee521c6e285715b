#include "solver/subsample.h"

#include "base/random.h"
#include "kernel/dense.h"
#include "kernel/screen.h"
#include "linalg/matrix.h"

#include <math.h>

enum { MAX_ROUNDS = 16, PROBED_WEIGHTS = 127 };

tl_slopes tl_slopes_rows(tl_context *context, const tl_slopes *slopes, const int *rows, int count) {
  return (tl_slopes){slopes->lo, slopes->hi, tl_vector_rows(context, slopes->row_lo, rows, count),
                     tl_vector_rows(context, slopes->row_hi, rows, count),
                     tl_vector_rows(context, slopes->weight, rows, count)};
}

tl_problem tl_problem_rows(tl_context *context, const tl_problem *problem, const int *rows,
                           int count) {
  return (tl_problem){tl_matrix_rows(context, &problem->x, rows, count),
                      tl_vector_rows(context, problem->y, rows, count),
                      tl_slopes_rows(context, &problem->slopes, rows, count), problem->pull};
}

/* Longer runs waste less of each cache line, but small samples need their independence. */
static int run_length(int size) {
  return size >= 40000 ? 16 : size >= 8000 ? 8 : size >= 1000 ? 4 : 2;
}

static inline void add_run(tl_sample *sample, const tl_slopes *slopes, tl_range run,
                           double inflation) {
  const bool all_present = tl_rows_are_alike(slopes) && slopes->lo < slopes->hi;
  int count = sample->count;
  for (int i = run.from; i < run.from + run.count; i++) {
    sample->rows[count] = i;
    sample->inflation[count] = inflation;
    count += all_present || tl_row_is_present(slopes, i);
  }
  sample->count = count;
}

static tl_sample new_sample(tl_context *context, int room) {
  return (tl_sample){0, TL_NEW(context, int, room), TL_NEW(context, double, room), false};
}

/* One run from each of equal strata. */
static tl_sample sample_evenly(tl_context *context, const tl_problem *problem, int size) {
  const int n = problem->x.n, length = run_length(size), runs = tl_block_count(n, length);
  const int strata = tl_min(runs, tl_block_count(size, length));
  tl_sample sample = new_sample(context, strata * length);
  sample.is_even = true;
  tl_random random = tl_random_stream(0, (uint64_t)size);
  const double width = (double)runs / strata;
  for (int k = 0, from = 0; k < strata; k++) {
    const int to = k + 1 < strata ? (int)((k + 1) * width) : runs;
    add_run(&sample, &problem->slopes,
            tl_block(n, length, from + tl_random_below(&random, to - from)), width);
    from = to;
  }
  return sample;
}

/* A run's importance is that of its heaviest row, and infinite if it holds a constraint. */
static void weigh_runs(tl_context *context, const tl_problem *problem, const double *emphasis,
                       int length, double *importance) {
  const tl_slopes *slopes = &problem->slopes;
  const int n = problem->x.n;
  const tl_mark mark = tl_mark_now(context);
  double *lo = TL_NEW(context, double, 2 * TL_BLOCK_ROWS), *hi = lo + TL_BLOCK_ROWS;
  for (int block = 0; block < tl_block_count(n, TL_BLOCK_ROWS); block++) {
    const tl_range rows = tl_block(n, TL_BLOCK_ROWS, block);
    tl_screen(context)->fill_slopes(slopes, rows, lo, hi);
    tl_dense(context)->add_scaled(rows.count, -1, lo, hi);
    if (emphasis) tl_dense(context)->multiply_each(rows.count, emphasis + rows.from, hi, hi);
    for (int i = rows.count; i < TL_BLOCK_ROWS; i++) hi[i] = 0;
    for (int i = 0; i < rows.count; i += length) {
      double most = 0;
      for (int k = i; k < i + length; k += 2) {
        const double larger = hi[k] > hi[k + 1] ? hi[k] : hi[k + 1];
        most = larger > most ? larger : most;
      }
      *importance++ = most;
    }
  }
  tl_release(context, mark);
}

/* The factor that turns importances into chances, capped at 1, whose `total` is about `wanted`. */
static double chance_per_importance(const double *importance, int runs, double wanted,
                                    double *total) {
  double factor = 0;
  for (int round = 0;; round++) {
    double rest = 0;
    int certain = 0;
    for (int k = 0; k < runs; k++) {
      if (importance[k] * factor < 1)
        rest += importance[k];
      else
        certain++;
    }
    *total = certain + factor * rest;
    if (round == MAX_ROUNDS || !(rest > 1e-290) || *total > 0.9 * wanted) return factor;
    factor = (wanted - certain) / rest;
  }
}

static tl_sample sample_by_importance(tl_context *context, const tl_problem *problem,
                                      const double *emphasis, int size) {
  const int n = problem->x.n, length = run_length(size), runs = tl_block_count(n, length);
  double *importance = TL_NEW(context, double, runs), total;
  weigh_runs(context, problem, emphasis, length, importance);
  const double factor = chance_per_importance(importance, runs, (double)size / length, &total);

  tl_sample sample = new_sample(context, (int)fmin(n, (total + 2) * length) + 1);
  tl_random random = tl_random_stream(0, (uint64_t)size);
  /* Systematic sampling on the running sum, with a random place in each unit of it. */
  double sum = 0, unit = 0, next = tl_random_uniform(&random);
  for (int k = 0; k < runs; k++) {
    const double chance = importance[k] * factor;
    if (chance < 1) {
      sum += chance;
      if (sum < next || chance == 0) continue;
      next = ++unit + tl_random_uniform(&random);
    }
    add_run(&sample, &problem->slopes, tl_block(n, length, k), chance < 1 ? 1 / chance : 1);
  }
  return sample;
}

/* Any one great weight shows in the sum of squares, so a few rows are enough for the mean. */
double tl_unevenness(const tl_context *context, const tl_problem *problem) {
  const double *weight = problem->slopes.weight;
  const int n = problem->x.n;
  if (problem->slopes.row_lo) return TL_TOO_UNEVEN;
  if (!weight) return 1;
  double mean = 0;
  for (int k = 0; n > 0 && k < PROBED_WEIGHTS; k++)
    mean += weight[(int64_t)n * k / PROBED_WEIGHTS] / PROBED_WEIGHTS;
  const double ratio = sqrt(tl_dense(context)->dot(n, weight, weight) / n) / mean;
  return ratio < TL_TOO_UNEVEN && ratio > 0.5 ? fmax(ratio, 1) : TL_TOO_UNEVEN;
}

tl_sample tl_sample_rows(tl_context *context, const tl_problem *problem, const double *emphasis,
                         int size) {
  const bool even = !emphasis && tl_unevenness(context, problem) < TL_TOO_UNEVEN;
  return even ? sample_evenly(context, problem, size)
              : sample_by_importance(context, problem, emphasis, size);
}

const double *tl_inflate(tl_context *context, const double *weight, const double *inflation,
                         int count) {
  if (!weight) return inflation;
  double *product = TL_NEW(context, double, count);
  tl_dense(context)->multiply_each(count, weight, inflation, product);
  return product;
}

tl_problem tl_sample_problem(tl_context *context, const tl_problem *problem,
                             const tl_sample *sample) {
  tl_problem part = tl_problem_rows(context, problem, sample->rows, sample->count);
  if (sample->is_even && sample->count > 0) {
    part.slopes.lo *= sample->inflation[0];
    part.slopes.hi *= sample->inflation[0];
  } else {
    part.slopes.weight = tl_inflate(context, part.slopes.weight, sample->inflation, sample->count);
  }
  return part;
}
