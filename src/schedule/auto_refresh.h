/*
 * auto_refresh.h
 *	  The schedule of a model with auto_refresh.
 */
#ifndef INCR_SCHEDULE_AUTO_REFRESH_H
#define INCR_SCHEDULE_AUTO_REFRESH_H

#include "catalog/model.h"
#include "catalog/schedule.h"

/* Add, change or remove the schedule, as the options say.  Raises an error if pg_cron refuses. */
extern void auto_refresh_sync(const Model *model);

/* Whether a name is of the kind that these schedules have. */
extern bool auto_refresh_owns_name(const char *name);

/* Whether such a schedule is still called for, and whether its model is to run at this tick. */
extern bool auto_refresh_wants(const Schedule *schedule);
extern bool auto_refresh_is_due(const Model *model);

/* Why a plain run of a selection can skip the model, since its job runs it; NULL if it cannot. */
extern char *auto_refresh_why_skipped(const Model *model);

/* At the end of a run: schedule the job again if it is missing, or far behind.  Only warns. */
extern void auto_refresh_repair(const Model *model, bool is_scheduled_run);

#endif
