-- Only incr.build says which definition a model's rows came from.

-- A history that has not read its query since that changed is stale.
UPDATE incr.ledger l SET status = 'changed' FROM incr.mark k JOIN incr.build b USING (model_id)
WHERE l.model_id = k.model_id AND l.status = 'built' AND k.fingerprint <> b.fingerprint;

-- Whether the table was adopted, and no run has read new rows since.
ALTER TABLE incr.mark ALTER fingerprint TYPE boolean USING fingerprint = '';
ALTER TABLE incr.mark RENAME fingerprint TO adopted;
