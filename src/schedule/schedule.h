/*
 * schedule.h
 *	  Keeping each schedule and its pg_cron job in step.
 */
#ifndef INCR_SCHEDULE_SCHEDULE_H
#define INCR_SCHEDULE_SCHEDULE_H

#include "catalog/schedule.h"

/* These take effect when the transaction commits. */
extern void schedule_add(const Schedule *schedule);

/* The current user's.  False if there is neither it nor its job. */
extern bool schedule_remove(const char *name);

/* The job of a schedule that has been deleted.  False if there is none. */
extern bool schedule_remove_job(Oid role, const char *name);

/*
 * Remove the schedules of a model that this transaction drops; call it before or after
 * model_delete.  No trouble with pg_cron fails the transaction.
 */
extern void schedule_forget_model(int32 model_id);

#endif
