/*
 * continuity.h
 *	  Whether a history can go on from its stored rows under a changed definition.
 */
#ifndef INCR_CONTINUITY_H
#define INCR_CONTINUITY_H

#include "plan/change.h"

/* Raise an error if writing would spoil them.  Called before the table is altered. */
extern void continuity_check(const Recipe *recipe, const Change *change, const Goal *goal);

#endif
