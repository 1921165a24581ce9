/*
 * pg_cron.h
 *	  Adding and removing the pg_cron job of a schedule, in whichever database pg_cron uses.
 */
#ifndef INCR_SCHEDULE_PG_CRON_H
#define INCR_SCHEDULE_PG_CRON_H

/* A change in another database commits at once.  A dry run there is rolled back. */
typedef enum CronChangeMode
{
	CRON_COMMIT,
	CRON_DRY_RUN,
} CronChangeMode;

extern bool pg_cron_jobs_are_elsewhere(void);

/* The time zone in which pg_cron reads every schedule. */
extern const char *pg_cron_job_timezone(void);

/*
 * Both act as the role, with its rights alone.  Adding replaces the schedule's job, and is an error
 * without pg_cron.  Removing returns whether there was a job.
 */
extern void pg_cron_job_add(Oid role, const char *schedule_name, const char *cron,
							CronChangeMode mode);
extern bool pg_cron_job_remove(Oid role, const char *schedule_name, CronChangeMode mode);

#endif
