/*
 * key_scan.h
 *	  Reading the rows of a query that have any of very many keys.
 */
#ifndef INCR_ANALYZE_HISTORY_KEY_SCAN_H
#define INCR_ANALYZE_HISTORY_KEY_SCAN_H

#include "util/sort.h"
#include "util/sql.h"

/* columns are those of the query's output that the sorter has keys of. This reads it to its end. */
extern void key_scan(const Query *query, const List *columns, Sorter *sorter, RowCallback callback,
					 void *arg);

#endif
