/*
 * key_probe.h
 *	  Whether any stored value lies among some new ones.
 *
 * Values mostly grow with time, and then one probe of each partition's index spares a probe for
 * each value.
 */
#ifndef INCR_WRITE_KEY_PROBE_H
#define INCR_WRITE_KEY_PROBE_H

#include "analyze/compile.h"

/*
 * Whether, in a slice, a column has a value from the first to the last of some rows; or any row, if
 * the last is NULL.  There is at least one, and they are sorted by their column number place.
 */
extern bool key_probe_has_stored(const CompiledModel *compiled, Slice slice, AttrNumber column,
								 const Rows *sorted, AttrNumber place);

#endif
