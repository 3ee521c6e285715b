/* Linear quantiles when a row shows its response only as an interval, or its predictors only with
 * noise (Wei and Carroll 2009). Each row has candidates for what is hidden. Their shares, or their
 * responses, follow from the quantile process, which is then fitted to them again until it is
 * self-consistent. The process has a plane at each knot. Between and beyond the knots it is linear
 * in the logit of the level, so its tails are exponential. */
#ifndef TL_MODEL_LATENT_H
#define TL_MODEL_LATENT_H

#include "base/context.h"

enum { TL_MOST_KNOTS = 64 };

typedef struct {
  tl_matrix x;                 /* the candidates, row after row; finite and of full rank */
  const double *prior;         /* their probabilities before the response is seen */
  int n;                       /* rows */
  const int *first;            /* n + 1: where each row's candidates start */
  const double *weight;        /* n */
  const double *lower, *upper; /* n; equal if the response is seen, else its candidates share x */
  const double *stagger;  /* n, within (0, 1): where such candidates lie in their shares of it */
  const double *knots;    /* rising levels */
  int knot_count;         /* from 2 to TL_MOST_KNOTS */
  const double *smoother; /* knots x knots: it multiplies the process after each round */
  double spread;          /* the scale of the residuals; positive */
} tl_latent;

/* The caller owns the arrays. */
typedef struct {
  double *process;   /* p x knot_count */
  double *y, *share; /* one for each candidate; a row's shares add up to 1 */
  int rounds;
} tl_latent_fit;

/* Refits `fit->process` until it moves by less than `tolerance` spreads a round, or `max_rounds`
 * times, and sets the candidates from the last one. */
tl_status tl_latent_solve(tl_context *context, const tl_latent *problem, int max_rounds,
                          double tolerance, tl_latent_fit *fit);

/* The parts of Louis's (1982) identity for the equations sum_i w_i E_i[x psi] = 0 of some planes.
 * Their derivative in a parameter that moves the candidates is sum_i w_i Cov_i(x psi, its score).
 * The parameters are the process, and then those of the prior. */
typedef struct {
  tl_matrix planes;       /* p x L */
  const double *tau;      /* L */
  tl_matrix prior_scores; /* candidates x q */
  double *scores;         /* out, n x pL: E_i[x psi] */
  double *missing;        /* out, (pK + q) x pL: those derivatives */
  double *observed;       /* out, n x pK: E_i[s], s being the score of the process */
  double *complete; /* out, (pK + q) x pK: sum_i w_i E_i[s s'], then Cov_i(prior's score, s) */
} tl_latent_information;

/* `fit` has its candidates set. */
tl_status tl_latent_inform(tl_context *context, const tl_latent *problem, const tl_latent_fit *fit,
                           const tl_latent_information *out);

#endif
