/*
 * expire.h
 *	  Dropping the rows of a mirror that has not been run for its expires_after.
 */
#ifndef INCR_RUN_MAINTENANCE_EXPIRE_H
#define INCR_RUN_MAINTENANCE_EXPIRE_H

#include "analyze/compile.h"

/* Empty the current user's models that are due, not in use and not spared.  Raises no error. */
extern void expire_sweep(const List *spared);

/* Raise an error if the query reads an expired model, which would pass for an empty one. */
extern void expire_check_sources(const CompiledModel *compiled);

#endif
