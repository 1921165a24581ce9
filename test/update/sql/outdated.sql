-- Until the update, a library of a newer format refuses to run or define a model.
SET ROLE regress_incr_user;
SELECT incr.run_model('daily');
SELECT incr.create_model('another', 'SELECT 1 AS one');
