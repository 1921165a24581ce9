/*
 * schedule_options.h
 *	  Reading the options of a schedule, which are the arguments of the function that it calls.
 */
#ifndef INCR_API_SCHEDULE_OPTIONS_H
#define INCR_API_SCHEDULE_OPTIONS_H

#include "commands/scheduled_checks.h"

typedef struct ScheduleOptions
{
	RunRequest request;
	ScheduledCheck check; /* if it is one, the request has only its range and repair */
	const char *exclude;  /* a selector, or NULL */
	bool cascade;
} ScheduleOptions;

/* Raises an error for an unknown key or a malformed value. */
extern ScheduleOptions *schedule_options_read(Jsonb *options);

#endif
