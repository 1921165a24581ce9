/*
 * tuning.h
 *	  The settings under which a model's SQL runs.
 */
#ifndef INCR_TUNING_H
#define INCR_TUNING_H

#include "catalog/model.h"

/* Set them as the current user, until the scope ends.  Raises an error if one is not allowed. */
extern void tuning_apply(const Model *model);

#endif
