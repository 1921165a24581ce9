/*
 * relayout.h
 *	  Copying a history into a table that is laid out differently.
 */
#ifndef INCR_RELAYOUT_H
#define INCR_RELAYOUT_H

#include "analyze/recipe.h"

/* A next version with all the stored rows, after a list of ColumnChange.  Writers have to wait. */
extern Model *relayout_copy(const Recipe *live, const List *changes);

#endif
