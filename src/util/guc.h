/*
 * guc.h
 *	  The extension's own settings.
 */
#ifndef INCR_UTIL_GUC_H
#define INCR_UTIL_GUC_H

extern int setting_small_run_time; /* in milliseconds */

extern void settings_define(void);

/* The server's own spelling of a time zone's name; NULL if it is not one. */
extern const char *settings_zone_name(const char *name);

/* The zone of a new model that names none: incr.timezone, or else the session's. */
extern const char *settings_default_zone(void);

/* The schema that incr.sandbox names; NULL if it is not set. */
extern char *settings_sandbox(void);

/* incr.history_retention in microseconds; 0 if all is kept. */
extern int64 settings_history_retention(void);

#endif
