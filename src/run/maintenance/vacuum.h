/*
 * vacuum.h
 *	  Vacuuming what runs have largely rewritten, once their caller's statement is over.
 */
#ifndef INCR_RUN_MAINTENANCE_VACUUM_H
#define INCR_RUN_MAINTENANCE_VACUUM_H

#include "nodes/pg_list.h"

/* For the caller of runs that workers have committed, with a list of their RunResults. */
extern void janitor_call(const List *results);

#endif
