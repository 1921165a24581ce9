/*
 * incrmodel.c
 *	  Module start-up.  The library is loaded on first use; it needs no preloading.
 */
#include "postgres.h"

#include "fmgr.h"

#include "capture/capture.h"
#include "util/guc.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	capture_init();
	settings_define();
}
