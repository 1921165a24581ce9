/*
 * caller.h
 *	  Keeping the session that runs a model out of its rows.
 */
#ifndef INCR_ANALYZE_CALLER_H
#define INCR_ANALYZE_CALLER_H

#include "analyze/query.h"
#include "catalog/model.h"

/* Make the tree see a new session of the owner, and not the caller's. May return a copy. */
extern Query *caller_bind(Query *tree);

/* The names that a tree gives to current_setting, unless NULLIF takes an empty value for none. */
extern List *caller_settings_read(const Node *tree);

/* As the owner: raise an error if this session would show through where nothing can be replaced. */
extern void caller_check(const Model *model, const ModelQuery *query);

#endif
