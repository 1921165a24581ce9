/*
 * apply.h
 *	  Writing a diff to a model's table.
 */
#ifndef INCR_APPLY_H
#define INCR_APPLY_H

#include "write/diff.h"

extern RowCounts apply_diff(const Recipe *recipe, const Diff *diff);

#endif
