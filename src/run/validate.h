/*
 * validate.h
 *	  Checking a definition.  The caller acts as the model's owner.
 */
#ifndef INCR_RUN_VALIDATE_H
#define INCR_RUN_VALIDATE_H

#include "analyze/compile.h"

/*
 * Raises an error for a definition that cannot work, and warns of what may surprise.  Returns NULL
 * if the query has to wait for a parent model.
 */
extern CompiledModel *validate_definition(const Model *model, const char *client_zone);

/*
 * The checks of that which need the analyzed query.  The first run of a definition makes them too,
 * since the query may have had to wait.  Returns the ErrorData of data tests that still have to.
 */
extern List *validate_model(CompiledModel *compiled);

#endif
