/*
 * overwrite.h
 *	  Replacing the partitions that new rows fall in.
 */
#ifndef INCR_OVERWRITE_H
#define INCR_OVERWRITE_H

#include "write/mirror.h"

typedef enum OverwriteSource
{
	OVERWRITE_FROM_QUERY, /* the rows only say which partitions to compute from the query */
	OVERWRITE_FROM_ROWS,  /* the rows are all that their partitions are to hold */
} OverwriteSource;

/*
 * Replace the contents of each partition that one of the rows falls in; the others are not touched.
 * The rows start with the query's columns.  The counts are those of a diff, however it is written.
 */
extern RowCounts overwrite_partitions(const Recipe *recipe, const Rows *rows,
									  OverwriteSource source, RemovalLimit limit);

#endif
