/*
 * selector.h
 *	  Which models a selector names.
 */
#ifndef INCR_SELECTOR_H
#define INCR_SELECTOR_H

#include "catalog/model.h"

typedef bool (*ModelFilter)(const Model *model, Oid role);

/*
 * A list of Model.  A selector is one name, or "*" for all that the filter allows the current user.
 * exclude may be NULL.  An unknown name is an error.
 */
extern List *selector_resolve(const char *selector, const char *exclude, ModelFilter filter);

#endif
