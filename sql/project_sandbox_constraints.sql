-- A sandbox puts no constraint on a table of production.
\set schema project_sandbox_constraints
\i sql/include/begin.sql

CREATE TABLE customers (id integer PRIMARY KEY);
CREATE TABLE orders (id integer, customer integer, note text);
INSERT INTO customers VALUES (1), (2);
INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');

-- A sandbox's model gets no foreign key, and keeps its other constraints.
SET incr.sandbox = 'project_sandbox_constraints_dev';
SELECT incr.create_model('tried', 'TABLE orders', config => '{"constraints":
    ["CHECK (id > 0)", "CONSTRAINT known FOREIGN KEY (customer) REFERENCES customers"]}');
SELECT :counts FROM incr.run_model('tried');
SELECT conname FROM pg_constraint WHERE conrelid = 'project_sandbox_constraints_dev.tried'::regclass;
SELECT incr.alter_model('tried', '{"constraints": "FOREIGN KEY (customer) REFERENCES customers"}');
SELECT status FROM incr.run_model('tried');
RESET incr.sandbox;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'customers'::regclass;
DELETE FROM customers WHERE id = 2;
DROP SCHEMA project_sandbox_constraints_dev CASCADE;

DROP SCHEMA project_sandbox_constraints CASCADE;
