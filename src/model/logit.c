#include "model/logit.h"

#include "kernel/dense.h"
#include "linalg/pass.h"

#include <math.h>
#include <string.h>

static const double LARGEST_LOG_ODDS = 300;

typedef struct {
  const tl_logit_problem *problem;
  const double *coef;
  double *odds, *curvature;
} logit_job;

static void logit_block(tl_context *worker, const void *data, tl_range rows, double *sums) {
  const logit_job *job = data;
  const tl_logit_problem *problem = job->problem;
  double index[TL_BLOCK_ROWS], pull[TL_BLOCK_ROWS], loss = 0;
  tl_dense(worker)->combine(&problem->x, rows, 1, job->coef, NULL, index);
  for (int k = 0, i = rows.from; k < rows.count; k++, i++) {
    const double held =
        fabs(index[k]) < LARGEST_LOG_ODDS ? index[k] : copysign(LARGEST_LOG_ODDS, index[k]);
    const double odds = exp(-problem->sign[i] * held), chance = 1 / (1 + odds);
    const double missed = problem->weight[i] * odds * chance;
    job->odds[i] = odds;
    job->curvature[i] = missed * chance;
    pull[k] = problem->sign[i] * missed;
    loss += problem->weight[i] * log1p(odds);
  }
  tl_dense(worker)->accumulate(&problem->x, rows, pull, sums);
  sums[problem->x.p] += loss;
}

void tl_logit_point(tl_context *context, const tl_logit_problem *problem, const double *coef,
                    double *odds, double *curvature, double *sums) {
  const logit_job job = {problem, coef, odds, curvature};
  const size_t length = (size_t)problem->x.p + 1;
  const double work = 2.0 * problem->x.p + 40;
  memset(sums, 0, length * sizeof(double));
  tl_run_pass(context, &(tl_pass){logit_block, &job, problem->x.n, TL_BLOCK_ROWS, work, length},
              sums);
}
