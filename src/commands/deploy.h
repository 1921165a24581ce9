/*
 * deploy.h
 *	  Defining a model as a part of a project, in production or in a sandbox.
 */
#ifndef INCR_COMMANDS_DEPLOY_H
#define INCR_COMMANDS_DEPLOY_H

#include "commands/define.h"

/*
 * The options of a definition, as options_normalize gives them.  If they name no time zone, a model
 * that exists keeps its own, and one in a sandbox takes that of its production model.
 */
extern Jsonb *deploy_options(const RangeVar *name, const char *search_path, const List *typed);

/* As command_define, but in the sandbox if one is set.  A cycle is an error. */
extern Outcome deploy_define(RangeVar *name, Model *wanted);

/* If a sandbox is set, say that the function does nothing there, and return true. */
extern bool deploy_passes_over(const char *function);

#endif
