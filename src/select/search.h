/* What the steps of a best-subset search share: subsets, their refits, and what a quadratic model
 * of the loss says about other subsets nearby. A failed refit escapes with its status. */
#ifndef TL_SELECT_SEARCH_H
#define TL_SELECT_SEARCH_H

#include "select/model.h"

/* The intercept and the kept columns come first. An aliased column's coefficient is 0. */
typedef struct {
  int count;
  int *column;
  double *coef;
  /* The loss is their sum. `beyond` is what outlying responses cost outside the `tame` range. It is
   * the same for most subsets, and would round their differences away. */
  double loss, beyond;
} tl_subset;

typedef struct {
  const tl_selection *model;
  tl_moments moments;
  int fixed;      /* columns that every subset has */
  int room;       /* the most that one may have */
  double perfect; /* a loss that only rounding keeps above zero */
  /* X'W x_j about the columns' centres, for the last few columns j that were in a subset */
  int *crossed, next_crossed;
  double **cross;
} tl_search;

/* The quadratic model round one subset, with G its centred Gram matrix and C = X'W X_subset. */
typedef struct {
  const tl_subset *subset;
  int first;           /* the position of the first slope */
  tl_matrix cross;     /* C */
  double **inverse;    /* of G */
  double **regression; /* C G^-1; this and the next are set by tl_survey_outside() */
  double *leftover;    /* each column's sum of squares after regression on the subset */
} tl_survey;

tl_status tl_search_start(tl_context *context, const tl_selection *model, int fixed, int room,
                          tl_search *search);

tl_subset tl_subset_new(tl_context *context, const tl_search *search);
void tl_subset_copy(const tl_subset *from, tl_subset *to);
bool tl_subset_has(const tl_subset *subset, int column);
void tl_subset_add(tl_subset *subset, int column);
void tl_subset_remove(tl_subset *subset, int position);

/* Refits exactly, starting from the subset's coefficients. `scores` is NULL or gets n values. */
void tl_subset_refit(tl_context *context, const tl_search *search, tl_subset *subset,
                     double *scores);

/* The same for several, in threads; `scores` is NULL or has a column each. Returns the best. */
const tl_subset *tl_subsets_refit(tl_context *context, const tl_search *search, tl_subset *subsets,
                                  int count, double *const *scores);

/* About how many multiply-adds a refit on so many columns takes. */
double tl_refit_cost(const tl_search *search, int columns);

bool tl_search_is_perfect(const tl_search *search, const tl_subset *subset);

/* Is the trial's loss below the best's by more than rounding? */
bool tl_search_improves(const tl_search *search, const tl_subset *trial, const tl_subset *best);

/* The survey lives in the context, and is valid until the next one. */
tl_survey tl_survey_inside(tl_context *context, tl_search *search, const tl_subset *subset);
void tl_survey_outside(tl_context *context, const tl_search *search, tl_survey *survey);

/* The positions of the `count` free columns that the subset would miss least, the least first. */
const int *tl_survey_weakest(tl_context *context, const tl_search *search, const tl_survey *survey,
                             int count);

/* X'scores about the columns' centres, for each column of `scores`. */
double **tl_search_gradients(tl_context *context, const tl_search *search, const tl_matrix *scores);

/* Lists up to `count` outside columns, the most promising first, and returns how many. `gradient`
 * belongs to the subset without the column at position `dropped`, or to all of it if that is -1.
 * Columns that would add nothing to the span are left out. */
int tl_survey_strongest(tl_context *context, const tl_search *search, const tl_survey *survey,
                        const double *gradient, int dropped, int count, int *columns);

/* The binomial coefficient. */
double tl_subsets_among(int candidates, int taken);

/* Replaces `best` by the best subset of `count` columns, if `budget` multiply-adds suffice, and
 * returns whether they did. `order` lists all the `candidates`, the most useful first. */
bool tl_search_exhaust(tl_context *context, const tl_search *search, const int *order,
                       int candidates, int count, double budget, tl_subset *best);

#endif
