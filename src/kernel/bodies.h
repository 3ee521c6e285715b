/* Written by tools/register. */
#include "kernel/barrier_body.h"
#include "kernel/dense_body.h"
#include "kernel/pivot_body.h"
#include "kernel/sample_body.h"
#include "kernel/screen_body.h"
#include "kernel/smooth_body.h"
#include "kernel/variate_body.h"
