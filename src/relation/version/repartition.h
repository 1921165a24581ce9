/*
 * repartition.h
 *	  Copying a history into a table that has other partitions or keys.
 */
#ifndef INCR_RELATION_VERSION_REPARTITION_H
#define INCR_RELATION_VERSION_REPARTITION_H

#include "analyze/compile.h"

/* A next version with all the stored rows, after a list of ColumnChange.  Writers have to wait. */
extern Model *repartition_copy(const CompiledModel *live, const List *changes);

#endif
