/*
 * write_guard.h
 *	  Refusing writes by hand to a mirror's table, and noticing those that got past.
 */
#ifndef INCR_CAPTURE_WRITE_GUARD_H
#define INCR_CAPTURE_WRITE_GUARD_H

#include "catalog/model.h"

/*
 * Guard a table or partition that this transaction made for the model or altered, and trust what it
 * holds now.  Workers of one run may call it side by side, for different partitions.
 */
extern void write_guard_protect(const Model *model, Oid relid);

/* Stop guarding a table or partition that a run drops or detaches, before or after it does so. */
extern void write_guard_forget(const Model *model, Oid relid);

/*
 * Why the table may no longer hold what the runs wrote (a guard was dropped or disabled, a
 * partition came or went, a restore), as a phrase; or NULL.
 */
extern char *write_guard_check(const Model *model);

/* Repair the guards and trust the table as it is.  The caller makes all of it stale. */
extern void write_guard_repair(const Model *model);

/* The table got a parent or a subscription.  If it has a guard, the next run compares it. */
extern void write_guard_note_exposure(Oid relid);

/* Leave an ordinary table behind. */
extern void write_guard_remove(const Model *model);

/* Let this backend write the model's table, until write_guard_close or a rollback. */
extern void write_guard_open(const Model *model);
extern void write_guard_close(void);

/* Whether a trigger function is one of ours: the guard, or the one that records changes. */
extern bool write_guard_is_own_trigger(Oid function);

#endif
