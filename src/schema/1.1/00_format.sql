-- What 1.1 changes in the tables of 1.0, and in what they hold.

ALTER TYPE incr.format_1_0 RENAME TO format_1_1;
