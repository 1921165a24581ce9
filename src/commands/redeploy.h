/*
 * redeploy.h
 *	  What follows when a definition leaves out options that its model has.
 */
#ifndef INCR_COMMANDS_REDEPLOY_H
#define INCR_COMMANDS_REDEPLOY_H

#include "commands/deploy.h"

/*
 * As deploy_define, with a notice of the options that a model loses.  Raises an error if that could
 * cost it rows.  typed is the options as given, of JsonMember; a null there removes one on purpose.
 */
extern Outcome redeploy_define(RangeVar *name, Model *wanted, const List *typed);

#endif
