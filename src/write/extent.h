/*
 * extent.h
 *	  Whether any stored value lies among some new ones.
 *
 * Values mostly grow with time, and then one probe of each partition's index spares a probe for
 * each value.
 */
#ifndef INCR_EXTENT_H
#define INCR_EXTENT_H

#include "analyze/recipe.h"

/*
 * Whether, in a slice, a column has a value from the first to the last of some rows, or may have,
 * since one of those is NULL.  There is at least one row, and they are sorted by that value, which
 * is their column number place.
 */
extern bool extent_has_stored(const Recipe *recipe, Slice slice, AttrNumber column,
							  const Rows *sorted, AttrNumber place);

#endif
