/*
 * settings.h
 *	  The settings under which a model's SQL runs.
 */
#ifndef INCR_CATALOG_OPTIONS_SETTINGS_H
#define INCR_CATALOG_OPTIONS_SETTINGS_H

#include "catalog/model.h"

/* Set them as the current user, until the scope ends.  Raises an error if one is not allowed. */
extern void model_settings_apply(const Model *model);

#endif
