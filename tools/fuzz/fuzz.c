/* Runs the dense solvers on random problems, with the certificate as judge. Some runs are
 * interrupted or lose an allocation.     fuzz COUNT [FIRST_SEED] */
#include "base/pool.h"
#include "fit/fit.h"
#include "kernel/dispatch.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "problems.h"
#include "thin.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Linked with --wrap=malloc, so that the chosen allocation fails. */
static long allocations_left = -1;
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_malloc(size_t size) {
  return __atomic_sub_fetch(&allocations_left, 1, __ATOMIC_RELAXED) == 0 ? NULL
                                                                         : __real_malloc(size);
}

static bool stop_when_due(void *polls_left, double progress) {
  (void)progress;
  return --*(int *)polls_left <= 0;
}

/* Each dual lies between its slopes, and at the right one unless the row is on the plane. */
static const char *judge_rows(const tl_problem *problem, const tl_solution *fit) {
  long double typical = 0;
  for (int i = 0; i < problem->x.n; i++) typical += fabs(problem->y[i]) / problem->x.n;
  for (int i = 0; i < problem->x.n; i++) {
    long double r = problem->y[i], size = fabsl(r);
    for (int j = 0; j < problem->x.p; j++) {
      const long double term =
          isnan(fit->coef[j]) ? 0 : (long double)problem->x.column[j][i] * fit->coef[j];
      r -= term;
      size += fabsl(term);
    }
    const long double tolerance = 16 * DBL_EPSILON * size + 1e-12L * typical;
    const double lo = tl_slope_lo(&problem->slopes, i), hi = tl_slope_hi(&problem->slopes, i);
    if (!(fabsl(r - fit->residuals[i]) <= tolerance)) return "a residual is wrong";
    if (!(fit->dual[i] >= lo && fit->dual[i] <= hi)) return "a dual is out of bounds";
    if (fabsl(r) > tolerance && fit->dual[i] != (r > 0 ? hi : lo))
      return "a dual is on the wrong side";
  }
  return NULL;
}

/* How much nearly collinear columns, among those used, magnify the rounding of a sum over rows. */
static double cancellation(tl_context *context, const tl_problem *problem, const double *coef) {
  double *present = TL_NEW(context, double, problem->x.n), most = 1;
  for (int i = 0; i < problem->x.n; i++) present[i] = tl_row_is_present(&problem->slopes, i);
  int *used = TL_NEW(context, int, problem->x.p), count = 0;
  for (int j = 0; j < problem->x.p; j++)
    if (!isnan(coef[j])) used[count++] = j;
  const tl_matrix x = tl_matrix_columns(context, &problem->x, used, count);
  const tl_whitening whitening = tl_whiten_leniently(context, &x, present);
  for (int j = 0; j < count; j++)
    if (!whitening.aliased[j]) most = fmax(most, whitening.magnitude[j]);
  return most;
}

/* X'a + pull = 0, to within the precision of its terms. */
static const char *judge_columns(tl_context *context, const tl_problem *problem,
                                 const tl_solution *fit) {
  const long double precision =
      1e-10 + 100 * DBL_EPSILON * cancellation(context, problem, fit->coef);
  for (int j = 0; j < problem->x.p; j++) {
    long double sum = problem->pull ? problem->pull[j] : 0, squares = 0, duals = 0;
    for (int i = 0; i < problem->x.n; i++) {
      const long double entry = problem->x.column[j][i], dual = fit->dual[i];
      sum += entry * dual;
      squares += tl_row_is_present(&problem->slopes, i) ? entry * entry : 0;
      duals += dual * dual;
    }
    if (!(fabsl(sum) <= precision * sqrtl(squares) * (sqrtl(duals) + 1e-5L)))
      return "the duals do not balance";
  }
  return NULL;
}

static tl_solution new_solution(tl_context *context, const tl_matrix *x) {
  return (tl_solution){.coef = TL_NEW(context, double, x->p),
                       .basis = TL_NEW(context, int, x->p),
                       .residuals = TL_NEW(context, double, x->n),
                       .dual = TL_NEW(context, double, x->n),
                       .decide_unique = true};
}

typedef struct {
  uint64_t seed;
  const char *fault;
} trial;

static tl_status run_trial(tl_context *context, void *data) {
  trial *run = data;
  if (run->seed % 64 == 1) run->fault = judge_thin_products(context, run->seed);
  if (run->fault) return TL_OK;
  const tl_problem problem = fuzz_problem(context, run->seed);
  const tl_method method = run->seed % 5 < 3 ? TL_METHOD_SCREEN : (tl_method)(run->seed % 5 - 2);
  tl_solution fit = new_solution(context, &problem.x), again = new_solution(context, &problem.x);
  tl_status status = tl_fit(context, &problem, method, NULL, &fit);
  if (status != TL_OK) return status;
  run->fault = judge_rows(&problem, &fit);
  if (!run->fault) run->fault = judge_columns(context, &problem, &fit);
  if (run->fault || problem.x.n < 2000) return TL_OK;
  context->threads = 1;
  status = tl_fit(context, &problem, method, NULL, &again);
  if (status == TL_OK && memcmp(fit.coef, again.coef, (size_t)problem.x.p * sizeof *fit.coef) != 0)
    run->fault = "the thread count changed the answer";
  return status;
}

static tl_isa widest_isa(void) {
#ifdef TL_EMULATE_AVX512
  if (tl_widest_isa() == TL_ISA_AVX2) return TL_ISA_AVX512;
#endif
  return tl_widest_isa();
}

static bool passes(uint64_t seed) {
  tl_pool pool = {0};
  tl_context context = {.threads = 3, .pool = &pool, .isa = (tl_isa)(seed % (widest_isa() + 1))};
  int polls_left = (int)(seed / 16 % 7);
  const tl_status excused = seed % 16 == 7 ? TL_NO_MEMORY : seed % 16 == 8 ? TL_INTERRUPTED : TL_OK;
  if (excused == TL_INTERRUPTED) context.monitor = (tl_monitor){stop_when_due, &polls_left};
  allocations_left = excused == TL_NO_MEMORY ? (long)(1 + seed / 16 % 150) : -1;
  trial run = {seed, NULL};
  const tl_status status = tl_run(&context, run_trial, &run);
  tl_pool_end(&pool);
  allocations_left = -1;
  if ((status == TL_OK || status == excused) && !run.fault) return true;
  printf("seed %llu: status %d, %s\n", (unsigned long long)seed, (int)status,
         run.fault ? run.fault : "no answer");
  return false;
}

/* Problems that once failed, tried in every run. */
static const uint64_t KNOWN[] = {FUZZ_TIED_TIMES + 30371,  FUZZ_TIED_TIMES + 133317,
                                 FUZZ_TIED_TIMES + 164258, FUZZ_TIED_TIMES + 173302,
                                 FUZZ_TIED_TIMES + 82427,  FUZZ_TIED_TIMES + 364665,
                                 FUZZ_TIED_TIMES + 519099, FUZZ_TIED_TIMES + 651275};
enum { KNOWN_COUNT = sizeof KNOWN / sizeof *KNOWN };

/* A wide problem takes as long as hundreds of the usual ones, so one comes with so many of them. */
enum { WIDE_EVERY = 400 };

int main(int argc, char **argv) {
  const uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 1000;
  const uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
  const uint64_t wide = first < FUZZ_TIED_TIMES ? count / WIDE_EVERY : 0;
  unsigned long long failed = 0;
  for (uint64_t seed = first; seed < first + count; seed++) failed += !passes(seed);
  for (uint64_t k = 0; k < wide; k++) failed += !passes(FUZZ_WIDE + first / WIDE_EVERY + k);
  for (int k = 0; k < KNOWN_COUNT; k++) failed += !passes(KNOWN[k]);
  printf("fuzz: %llu passed, %llu failed\n", count + wide + KNOWN_COUNT - failed, failed);
  return failed > 0;
}
