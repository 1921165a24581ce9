\echo Use "ALTER EXTENSION incrmodel UPDATE" to load this file. \quit
