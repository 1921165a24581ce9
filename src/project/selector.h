/*
 * selector.h
 *	  Which models a selector names.
 */
#ifndef INCR_PROJECT_SELECTOR_H
#define INCR_PROJECT_SELECTOR_H

#include "catalog/project.h"

typedef bool (*ModelFilter)(const Model *model, Oid role);

/*
 * A list of Model, oldest first, of those that the filter allows the current user.  exclude may be
 * NULL.  A name is an error if it is unknown, or if the filter does not allow its model.
 */
extern List *selector_resolve(const char *selector, const char *exclude, ModelFilter filter);

/* A filter: the role may read the model, or run it. */
extern bool selector_may_see(const Model *model, Oid role);

/* Whether the selector is the name of one model, and nothing else. */
extern bool selector_is_name(const char *selector);

/* Keep a selector for the current user, or remove it if its text is NULL. */
extern void selector_save(const char *name, const SavedSelector *saved);

#endif
