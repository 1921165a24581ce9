/*
 * schedule.h
 *	  The stored schedules.  A role's schedules are known by their names.
 */
#ifndef INCR_CATALOG_SCHEDULE_H
#define INCR_CATALOG_SCHEDULE_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define SCHEDULE_NAME_MAX 1000
#define SCHEDULE_CRON_MAX 500

typedef struct Schedule
{
	Oid role;
	const char *name;
	const char *selector;
	int32 model_id;	 /* 0 unless the selector is one model's name */
	bool model_gone; /* that model was dropped, and the job is yet to be removed */
	bool by_owner;	 /* the role owned that model when it was stored; set on reading */
	const char *search_path;
	const char *cron;
	Jsonb *options;
} Schedule;

/* False once the extension has been dropped. */
extern bool schedule_catalog_exists(void);

extern Schedule *schedule_find(Oid role, const char *name); /* NULL if there is none */
extern List *schedule_list_for_model(int32 model_id);
extern List *schedule_list_for_role(Oid role);

/* Those that an owner made for a model that is another's by now, and those of dropped roles. */
extern List *schedule_list_left_behind(void);

extern void schedule_store(const Schedule *schedule); /* replaces one of the same name */
extern bool schedule_delete(Oid role, const char *name);

#endif
