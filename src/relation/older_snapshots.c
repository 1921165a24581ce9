/*
 * older_snapshots.c
 *	  Whether other sessions have snapshots that would see a replaced table wrongly.
 *
 * Every snapshot reads the latest catalogs.  So one that is older than a table which has taken
 * another's place sees either none of its rows or, if they are frozen, rows from its own future.
 * Nothing says which tables a snapshot is yet to read, so any in the database counts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"

#include "relation/older_snapshots.h"
#include "util/bgworker.h"

#define PAUSE_MS 5

/* Our workers take a snapshot for each query, after its locks. The caller only waits for them. */
static bool
is_ours(VirtualTransactionId reader)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *process = &ProcGlobal->allProcs[i];
		VirtualTransactionId own;

		GET_VXID_FROM_PGPROC(own, *process);
		if (VirtualTransactionIdEquals(own, reader))
			return worker_is_ours_or_caller(process->pid);
	}
	return false;
}

static VirtualTransactionId *
list_readers(int *count)
{
	return GetCurrentVirtualXIDs(InvalidTransactionId, true, false,
								 PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, count);
}

/* Under READ COMMITTED, a transaction outlasts its snapshots. */
static bool
has_snapshot(VirtualTransactionId reader)
{
	int count;
	VirtualTransactionId *readers = list_readers(&count);
	bool found = false;

	for (int i = 0; i < count; i++)
		found |= VirtualTransactionIdEquals(readers[i], reader);
	pfree(readers);
	return found;
}

bool
older_snapshots_end(int patience_ms)
{
	static VirtualTransactionId long_reader; /* not waited for again, for each of many partitions */
	int count;
	VirtualTransactionId *readers = list_readers(&count);

	for (int i = 0; i < count; i++)
	{
		while (!is_ours(readers[i]) && has_snapshot(readers[i]))
		{
			if ((patience_ms -= PAUSE_MS) < 0 ||
				VirtualTransactionIdEquals(readers[i], long_reader))
			{
				long_reader = readers[i];
				return false;
			}
			(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PAUSE_MS,
							 PG_WAIT_EXTENSION);
			CHECK_FOR_INTERRUPTS();
		}
	}
	return true;
}
