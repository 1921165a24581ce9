/*
 * digests.h
 *	  Telling a change of a query's logic from columns that came or went.
 */
#ifndef INCR_DIGESTS_H
#define INCR_DIGESTS_H

#include "catalog/model.h"

extern Jsonb *digests_make(const Model *model);

/* Phrases for how the logic differs: which rows there are, or how a column of both is computed. */
extern List *digests_compare(Jsonb *old, Jsonb *new);

#endif
