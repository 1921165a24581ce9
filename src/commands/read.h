/*
 * read.h
 *	  Reading a model within its max_staleness.
 */
#ifndef INCR_COMMANDS_READ_H
#define INCR_COMMANDS_READ_H

#include "run/request.h"
#include "util/sql.h"

/* Record how fresh a run that has ended leaves its model.  The caller holds the run lock. */
extern void freshness_note_run(const RunRequest *request, const RunSpec *spec,
							   const RunResult *result);

/*
 * Give the model's rows, stored or computed, as the current user may see them.  They have the
 * relation's columns, in any order.  The caller has locked the relation.
 */
extern void freshness_scan(const Model *model, RowCallback callback, void *arg);

#endif
