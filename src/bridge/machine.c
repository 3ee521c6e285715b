/* What R needs to make the runtime that the other entries take. */
#define _GNU_SOURCE /* _SC_NPROCESSORS_ONLN, sched_getaffinity */
#include "bridge/entries.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sched.h>
#endif

SEXP ffi_core_count(void) {
#ifdef _SC_NPROCESSORS_ONLN
  return Rf_ScalarInteger((int)sysconf(_SC_NPROCESSORS_ONLN));
#else
  const char *count = getenv("NUMBER_OF_PROCESSORS");
  return Rf_ScalarInteger(count ? (int)strtol(count, NULL, 10) : 1);
#endif
}

/* Those that the scheduler lets this process run on. */
SEXP ffi_allowed_cores(void) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return Rf_ScalarInteger(CPU_COUNT(&allowed));
#endif
  return ffi_core_count();
}

/* A list of the options named by `symbols`, or NULL if they are the very objects in `seen`. */
SEXP ffi_changed_options(SEXP symbols, SEXP seen) {
  const int count = Rf_length(symbols);
  bool same = seen != R_NilValue;
  for (int k = 0; same && k < count; k++)
    same = Rf_GetOption1(VECTOR_ELT(symbols, k)) == VECTOR_ELT(seen, k);
  if (same) return R_NilValue;
  SEXP values = PROTECT(Rf_allocVector(VECSXP, count));
  for (int k = 0; k < count; k++) SET_VECTOR_ELT(values, k, Rf_GetOption1(VECTOR_ELT(symbols, k)));
  UNPROTECT(1);
  return values;
}
