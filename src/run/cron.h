/*
 * cron.h
 *	  Keeping each schedule and its pg_cron job in step.
 */
#ifndef INCR_CRON_H
#define INCR_CRON_H

#include "catalog/schedule.h"

/* Both act for the current user, and take effect when the transaction commits. */
extern void cron_add_schedule(const Schedule *schedule);
extern bool cron_remove_schedule(const char *name); /* false if there is neither it nor its job */

/*
 * Remove the schedules of a model that this transaction drops; call it before or after
 * model_delete.  No trouble with pg_cron fails the transaction.
 */
extern void cron_forget_model(int32 identity);

#endif
