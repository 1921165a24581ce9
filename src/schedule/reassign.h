/*
 * reassign.h
 *	  What becomes of schedules when a model gets a new owner, or a role is dropped.
 */
#ifndef INCR_SCHEDULE_REASSIGN_H
#define INCR_SCHEDULE_REASSIGN_H

#include "nodes/pg_list.h"

/* For the models that the current user owns, or owned.  Trouble with pg_cron is only a warning. */
extern void reassign_schedules(void);

/* After that, as DROP OWNED begins: end the other schedules of a list of RoleSpec. */
extern void reassign_drop_owned(const List *roles);

#endif
