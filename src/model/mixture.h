/* Mixtures of quantile regressions (Wu and Yao 2016). Given the rows' memberships, each component
 * is a weighted fit with a unimodal kernel density for its residuals, and these give new
 * memberships. No objective is sure to rise, so the steps are capped. */
#ifndef TL_MODEL_MIXTURE_H
#define TL_MODEL_MIXTURE_H

#include "base/context.h"

typedef struct {
  tl_matrix x;
  const double *y;
  const double *weight;  /* adds up to the number of rows, with their repeats */
  const double *repeats; /* how many equal rows each stands for; NULL for one */
  double tau;
  int components, max_steps;
  double smoothing;   /* at most 1: a factor for the normal reference bandwidth */
  double tolerance;   /* for the mean change of a row's memberships */
  double least_scale; /* of residuals; a component with less has collapsed */
} tl_mixture_problem;

/* R/model-mixture.R words these, in this order. */
typedef enum { TL_COMPONENT_SOUND, TL_COMPONENT_TIED, TL_COMPONENT_EMPTY } tl_component_state;

/* The caller owns the arrays, which have a column or an entry for each component. */
typedef struct {
  double *memberships; /* n rows; holds the start on entry */
  double *coef;        /* p rows; NaN if aliased, or if the component is empty */
  int *state;
  double log_likelihood; /* with each row left out of its own densities */
  double change;         /* in the last step */
} tl_mixture_fit;

tl_status tl_mixture_solve(tl_context *context, const tl_mixture_problem *problem,
                           tl_mixture_fit *fit);

#endif
