/*
 * alter.h
 *	  Carrying out the actions that a changed definition calls for in the live version.
 */
#ifndef INCR_RUN_REBUILD_ALTER_H
#define INCR_RUN_REBUILD_ALTER_H

#include "plan/definition/change.h"

/* Those that come before planning.  Returns whether the model has to be compiled again. */
extern bool alter_relation(const CompiledModel *compiled, const DefinitionChange *change);

/* Those that need the table to have its new columns.  Call it together with change_record. */
extern void alter_rows(const CompiledModel *compiled, const DefinitionChange *change);

#endif
