/* Written by tools/register. */
#include "kernel/dense_body.h"
