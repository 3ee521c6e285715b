/* What every .Call entry shares. An entry takes a named list and R's runtime():
 *
 *   static SEXP fit(tl_context *context, SEXP args) { unpack, call the core, pack }
 *   SEXP ffi_fit(SEXP args, SEXP runtime) { return r_with_context(fit, args, runtime); }
 *
 * The body may allocate R objects and raise R errors at any point outside a parallel loop. */
#ifndef TL_BRIDGE_BRIDGE_H
#define TL_BRIDGE_BRIDGE_H

#include "base/context.h"
#include "base/problem.h"
#include "bridge/entries.h"
#include "design/sparse.h"

/* Runs `body`, frees the context however it ends, and then delivers any interrupt. */
SEXP r_with_context(SEXP (*body)(tl_context *context, SEXP args), SEXP args, SEXP runtime);

/* Fields of a named list. A wrong type or length is an internal error; a negative `length`
 * accepts any. The optional forms give NULL for a field that is NULL or missing. */
SEXP r_field(SEXP list, const char *name);
double r_number(SEXP list, const char *name);
int r_integer(SEXP list, const char *name);
bool r_flag(SEXP list, const char *name);
int r_length(SEXP list, const char *name);
const double *r_doubles(SEXP list, const char *name, R_xlen_t length);
const double *r_optional_doubles(SEXP list, const char *name, R_xlen_t length);
const int *r_integers(SEXP list, const char *name, R_xlen_t length);

/* `count` integers from 1 to `limit`, counted from 0 instead. */
const int *r_positions(tl_context *context, SEXP args, const char *name, int count, int limit);

/* A double matrix, or a list of double vectors and matrices that stand side by side. */
tl_matrix r_matrix(tl_context *context, SEXP list, const char *name);

/* The fields `x` and `y`, and the optional `weights` and `pull`; and for the slopes either `lo`
 * and `hi`, one each or one a row, or the first of `tau`. */
tl_problem r_problem(tl_context *context, SEXP args);

/* The field `library`, from cholmod() in R. */
tl_sparse_library r_library(SEXP args);

/* A list to return, with the fields `names`, which start with "status" and end with "".
 * r_with_context() keeps it from the garbage collector, so a body needs no PROTECT. */
SEXP r_result(tl_context *context, const char **names);
#define R_RESULT(context, ...) r_result(context, (const char *[]){"status", __VA_ARGS__, ""})

/* Set a field of a result. The arrays are uninitialised; negative `columns` gives a vector. */
enum { R_VECTOR = -1 };
void r_set(SEXP result, const char *name, SEXP value);
double *r_new_doubles(SEXP result, const char *name, R_xlen_t rows, int columns);
int *r_new_integers(SEXP result, const char *name, R_xlen_t rows, int columns);

/* Sets the status and returns the result. */
SEXP r_finish(SEXP result, tl_status status);

#endif
