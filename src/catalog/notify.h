/*
 * notify.h
 *	  Telling listeners that a run has ended.  For this folder only.
 */
#ifndef INCR_CATALOG_NOTIFY_H
#define INCR_CATALOG_NOTIFY_H

#include "catalog/run_log.h"

/* They hear of it if this transaction commits without being prepared. */
extern void notify_run_ended(int64 run_id, RunStatus status);

#endif
