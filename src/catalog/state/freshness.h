/*
 * freshness.h
 *	  How old a model's rows are.  Writers hold the model's run lock.
 */
#ifndef INCR_CATALOG_STATE_FRESHNESS_H
#define INCR_CATALOG_STATE_FRESHNESS_H

#include "catalog/model.h"
#include "datatype/timestamp.h"

typedef struct Freshness
{
	TimestampTz refreshed_at; /* DT_NOBEGIN if it has never been brought up to date */
	bool filled;			  /* a run has been through all of it, since it last expired */
	bool redefined;			  /* no run has applied its definition in full */
} Freshness;

extern Freshness freshness_read(const Model *model);

/* A run went through all of the live version.  refreshed_at is DT_NOBEGIN if some of it failed. */
extern void freshness_record(int32 model_id, TimestampTz refreshed_at);

/* The ids of the live models that no run has touched for their expires_after. */
extern List *freshness_list_due(void);

/* Forget all that was built of a model. */
extern void freshness_record_expiry(const Model *model);
extern void freshness_forget(int32 model_id); /* of a dropped model */

/* The model_ids of the models that are expired, by now or in this transaction's snapshot. */
extern List *freshness_list_expired(void);

#endif
