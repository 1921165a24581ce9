/*
 * handover.h
 *	  Having a model's schedules follow it to a new owner.
 */
#ifndef INCR_HANDOVER_H
#define INCR_HANDOVER_H

/* For the models that the current user owns, or owned.  Trouble with pg_cron is only a warning. */
extern void handover_schedules(void);

#endif
