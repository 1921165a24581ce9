/*
 * incrmodel.c
 *	  Module start-up.  The library is loaded on first use; it needs no preloading.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;
