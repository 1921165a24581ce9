/*
 * compat.h
 *	  The differences between server versions.  No other file tests the version.
 */
#ifndef INCR_COMPAT_H
#define INCR_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "incrmodel needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#define executor_run_to_end(desc) ExecutorRun(desc, ForwardScanDirection, 0)
#else
#define executor_run_to_end(desc) ExecutorRun(desc, ForwardScanDirection, 0, true)
#endif

#endif
