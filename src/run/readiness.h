/*
 * readiness.h
 *	  The option ready_when.  Call these as the model's owner.
 */
#ifndef INCR_READINESS_H
#define INCR_READINESS_H

#include "analyze/query.h"
#include "catalog/model.h"

/* Raise an error unless it is a SELECT of one boolean column. */
extern void readiness_check(const Model *model, const Bindings *bindings);

/* Whether the model has none, or it returns rows that are all true. */
extern bool readiness_test(const Model *model, const Bindings *bindings);

#endif
