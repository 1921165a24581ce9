/*
 * scheduled_checks.h
 *	  The scheduled commands test and verify.
 */
#ifndef INCR_COMMANDS_SCHEDULED_CHECKS_H
#define INCR_COMMANDS_SCHEDULED_CHECKS_H

#include "run/request.h"

typedef enum ScheduledCheck
{
	SCHEDULED_CHECK_NONE,
	SCHEDULED_CHECK_TEST,
	SCHEDULED_CHECK_VERIFY,
} ScheduledCheck;

/* Look at each of a list of Model over the request's range, and raise an error if one is wrong. */
extern void scheduled_checks_run(ScheduledCheck check, const RunRequest *request,
								 const List *models);

#endif
