/*
 * notify.h
 *	  Telling listeners that a run has ended.  For this folder only.
 */
#ifndef INCR_NOTIFY_H
#define INCR_NOTIFY_H

#include "catalog/history.h"

/* They hear of it if this transaction commits without being prepared. */
extern void notify_run_ended(int64 run_id, RunStatus status);

#endif
