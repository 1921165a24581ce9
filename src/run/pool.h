/*
 * pool.h
 *	  Having workers do the jobs of an agenda.  For this folder only.
 */
#ifndef INCR_POOL_H
#define INCR_POOL_H

#include "run/agenda.h"

/* False, with nothing done, if the server has no free slot for a worker. */
extern bool pool_work(Agenda *agenda, const Request *request);

#endif
