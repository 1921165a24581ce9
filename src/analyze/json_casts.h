/*
 * json_casts.h
 *	  The casts that functions such as to_json call implicitly.  Private to this folder.
 */
#ifndef INCR_ANALYZE_JSON_CASTS_H
#define INCR_ANALYZE_JSON_CASTS_H

#include "nodes/parsenodes.h"

/* The OIDs of the users' functions that a tree may call by turning its values into json. */
extern List *json_casts_of_tree(const Query *tree);

#endif
