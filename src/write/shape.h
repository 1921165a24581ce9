/*
 * shape.h
 *	  Making a model's relation, and keeping its kind and columns in line with the definition.
 */
#ifndef INCR_SHAPE_H
#define INCR_SHAPE_H

#include "analyze/recipe.h"

/* Create the empty relation, without indexes.  With no recipe, a table that has no columns yet. */
extern Oid shape_create(RangeVar *name, const Recipe *recipe);

/* Whether the relation has the query's columns, and is of the kind that the options ask for. */
extern bool shape_fits(const Recipe *recipe);

/*
 * Make it so, and mark what that leaves stale.  It may put another relation in its place, and then
 * sets that in the model, which is the recipe's.  Returns whether it changed anything.
 */
extern bool shape_reconcile(Model *model, const Recipe *recipe);

/* Give a view model's view the model's query. */
extern void shape_redefine_view(Model *model, const Recipe *recipe);

#endif
