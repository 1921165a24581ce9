/*
 * source_status.h
 *	  Telling, without a model's query, whether its next run will find what fired no trigger.
 */
#ifndef INCR_CAPTURE_SOURCE_STATUS_H
#define INCR_CAPTURE_SOURCE_STATUS_H

#include "catalog/model.h"

/* Remember the tables and views (OIDs) that a run found the query to read, and its Source list. */
extern void source_status_record(const Model *model, const List *relations, const List *sources);

/*
 * What has happened to them or to the model's own table since, as a phrase; or NULL.  It writes
 * nothing, waits for no lock, and works for any role.  It may fail if a run or DDL is under way.
 */
extern char *source_status_check(const Model *model);

#endif
