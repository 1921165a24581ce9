/*
 * vet.h
 *	  Checking a definition before it is stored.  The caller acts as the model's owner.
 */
#ifndef INCR_VET_H
#define INCR_VET_H

#include "analyze/recipe.h"

/*
 * Raises an error for a definition that cannot work, and warns of what may surprise.  Returns NULL
 * if the query has to wait for a parent model.
 */
extern Recipe *vet_definition(const Model *model, const char *client_zone);

#endif
