/*
 * older_snapshots.h
 *	  Whether other sessions have snapshots that would see a replaced table wrongly.
 */
#ifndef INCR_RELATION_OLDER_SNAPSHOTS_H
#define INCR_RELATION_OLDER_SNAPSHOTS_H

/* Wait so long for the snapshots that were taken before now to end.  Returns whether they have. */
extern bool older_snapshots_end(int patience_ms);

#endif
