/*
 * vars.h
 *	  Checking the vars that a user gives against the calls of incr.var that would read them.
 */
#ifndef INCR_PROJECT_VARS_H
#define INCR_PROJECT_VARS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/*
 * Raise an error for a var that none of a list of Model reads, and for one that is read as a time
 * or an interval and is ambiguous.  vars may be NULL.  It leaves no lock.
 */
extern void vars_check(Jsonb *vars, const List *models);

#endif
