-- Models in the 22 shapes of the TPC-H queries stay right while every table changes.
\pset format unaligned
\pset tuples_only on
SET ROLE regress_incr_user;
CREATE SCHEMA shapes;
SET search_path = shapes, public;

-- A number from 0 to below n that depends only on its arguments.
CREATE FUNCTION pick(n int, a int, b int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN abs(hashint4extended(a, b) % n)::int;

CREATE TABLE region AS SELECT i AS rid, 'region ' || i AS rname FROM generate_series(0, 1) i;
CREATE TABLE nation AS SELECT i AS nid, 'nation ' || i AS nname, i % 2 AS rid FROM generate_series(0, 3) i;
CREATE TABLE supplier AS
SELECT i AS sid, 'supplier ' || i AS sname, pick(4, i, 1) AS nid, pick(900, i, 2) AS balance
FROM generate_series(0, 11) i;
CREATE TABLE customer AS
SELECT i AS cid, 'customer ' || i AS cname, pick(4, i, 3) AS nid, pick(900, i, 4) AS balance,
       pick(2, i, 5) AS segment
FROM generate_series(0, 59) i;
CREATE TABLE part AS
SELECT i AS pid, pick(3, i, 6) AS brand, pick(2, i, 7) AS kind, 1 + pick(9, i, 8) AS size
FROM generate_series(0, 19) i;
CREATE TABLE offer AS
SELECT p AS pid, (p + 4 * s) % 12 AS sid, pick(500, p, s) AS stock, 1 + pick(50, s, p) AS cost
FROM generate_series(0, 19) p, generate_series(0, 2) s;
CREATE TABLE orders AS
SELECT i AS oid, pick(45, i, 9) AS cid, date '2024-01-01' + pick(700, i, 10) AS placed,
       pick(3, i, 11) AS priority, pick(2, i, 12) = 0 AS done
FROM generate_series(0, 149) i;
CREATE FUNCTION lines(first int, last int)
RETURNS TABLE (lid int, oid int, pid int, sid int, qty int, price numeric, discount numeric,
               returned boolean, mode int, shipped date, due date, received date)
LANGUAGE sql AS $$
    SELECT i, pick(150, i, 13), p, (p + 4 * pick(3, i, 15)) % 12, 1 + pick(40, i, 16),
           (10 + pick(990, i, 17))::numeric, pick(10, i, 18) * 0.01, pick(4, i, 19) = 0, pick(3, i, 20),
           d, d + pick(30, i, 21), d + pick(30, i, 22)
    FROM generate_series(first, last) i,
         LATERAL (SELECT pick(20, i, 14) AS p, date '2024-01-01' + pick(700, i, 23) AS d) x $$;
CREATE TABLE line AS SELECT * FROM lines(0, 499);

CREATE TABLE queries (n int, key text, query text);
INSERT INTO queries VALUES
(1, 'returned, mode', $$
    SELECT returned, mode, sum(qty) AS qty, sum(price * (1 - discount)) AS net, avg(discount), count(*)
    FROM line WHERE shipped <= date '2025-12-01' - 90 GROUP BY 1, 2 ORDER BY 1, 2 $$),
(2, 'pid, sid', $$
    SELECT p.pid, s.sid, s.balance, nname FROM part p, supplier s, offer f, nation n, region r
    WHERE p.pid = f.pid AND s.sid = f.sid AND s.nid = n.nid AND n.rid = r.rid AND rname = 'region 0'
      AND f.cost = (SELECT min(cost) FROM offer JOIN supplier USING (sid) JOIN nation USING (nid)
                    JOIN region USING (rid) WHERE pid = p.pid AND rname = 'region 0')
    ORDER BY s.balance DESC, 1, 2 LIMIT 10 $$),
(3, 'oid', $$
    SELECT oid, sum(price * (1 - discount)) AS net, placed
    FROM customer JOIN orders USING (cid) JOIN line USING (oid)
    WHERE segment = 0 AND placed < '2025-01-01' AND shipped > '2025-01-01'
    GROUP BY oid, placed ORDER BY 2 DESC, 1 LIMIT 10 $$),
(4, 'priority', $$
    SELECT priority, count(*) FROM orders o
    WHERE placed >= '2024-07-01' AND EXISTS (SELECT FROM line WHERE oid = o.oid AND due < received)
    GROUP BY 1 $$),
(5, 'nname', $$
    SELECT nname, sum(price * (1 - discount)) FROM customer c, orders o, line l, supplier s, nation n, region r
    WHERE c.cid = o.cid AND l.oid = o.oid AND l.sid = s.sid AND c.nid = s.nid AND s.nid = n.nid
      AND n.rid = r.rid AND rname = 'region 1' GROUP BY 1 $$),
(6, NULL, $$
    SELECT sum(price * discount) FROM line
    WHERE shipped >= '2025-01-01' AND discount BETWEEN 0.03 AND 0.07 AND qty < 24 $$),
(7, 'seller, buyer, year', $$
    SELECT seller, buyer, year, sum(net) FROM (
        SELECT a.nname AS seller, b.nname AS buyer, extract(year FROM shipped) AS year,
               price * (1 - discount) AS net
        FROM supplier s, line l, orders o, customer c, nation a, nation b
        WHERE s.sid = l.sid AND o.oid = l.oid AND c.cid = o.cid AND s.nid = a.nid AND c.nid = b.nid
          AND (a.nid = 0 AND b.nid = 1 OR a.nid = 1 AND b.nid = 0)) t GROUP BY 1, 2, 3 $$),
(8, 'year', $$
    SELECT year, sum(CASE WHEN seller = 'nation 1' THEN net ELSE 0 END) / sum(net) AS share FROM (
        SELECT extract(year FROM placed) AS year, price * (1 - discount) AS net, b.nname AS seller
        FROM part p, supplier s, line l, orders o, customer c, nation a, nation b, region r
        WHERE p.pid = l.pid AND s.sid = l.sid AND l.oid = o.oid AND o.cid = c.cid AND c.nid = a.nid
          AND a.rid = r.rid AND rname = 'region 0' AND s.nid = b.nid AND kind = 0) t GROUP BY 1 $$),
(9, 'nname, year', $$
    SELECT nname, extract(year FROM placed) AS year, sum(price * (1 - discount) - cost * qty) AS profit
    FROM line JOIN part USING (pid) JOIN offer USING (pid, sid) JOIN supplier USING (sid)
         JOIN nation USING (nid) JOIN orders USING (oid)
    WHERE brand = 1 GROUP BY 1, 2 $$),
(10, 'cid', $$
    SELECT cid, cname, nname, sum(price * (1 - discount)) AS lost
    FROM customer JOIN orders USING (cid) JOIN line USING (oid) JOIN nation USING (nid)
    WHERE returned GROUP BY 1, 2, 3 $$),
(11, 'pid', $$
    SELECT pid, sum(cost * stock) AS worth FROM offer JOIN supplier USING (sid) WHERE nid < 2 GROUP BY 1
    HAVING sum(cost * stock) > (SELECT sum(cost * stock) * 0.03 FROM offer JOIN supplier USING (sid)
                                WHERE nid < 2) $$),
(12, 'mode', $$
    SELECT mode, sum(CASE WHEN priority = 0 THEN 1 ELSE 0 END) AS urgent,
           sum(CASE WHEN priority <> 0 THEN 1 ELSE 0 END) AS other
    FROM orders JOIN line USING (oid) WHERE mode IN (0, 1) AND due < received GROUP BY 1 $$),
(13, 'orders', $$
    SELECT orders, count(*) AS customers FROM (
        SELECT c.cid, count(oid) AS orders FROM customer c
        LEFT JOIN orders o ON o.cid = c.cid AND priority <> 2 GROUP BY 1) t GROUP BY 1 $$),
(14, NULL, $$
    SELECT 100 * sum(CASE WHEN kind = 1 THEN price ELSE 0 END) / sum(price) AS share
    FROM line JOIN part USING (pid) WHERE shipped >= '2025-03-01' $$),
(15, 'sid', $$
    WITH revenue AS (SELECT sid, sum(price * (1 - discount)) AS net FROM line GROUP BY 1)
    SELECT sid, sname, net FROM supplier JOIN revenue USING (sid)
    WHERE net = (SELECT max(net) FROM revenue) $$),
(16, 'brand, kind, size', $$
    SELECT brand, kind, size, count(DISTINCT sid) FROM offer JOIN part USING (pid)
    WHERE brand <> 2 AND sid NOT IN (SELECT sid FROM supplier WHERE balance < 200) GROUP BY 1, 2, 3 $$),
(17, NULL, $$
    SELECT sum(price) / 7 AS yearly FROM line l JOIN part p USING (pid)
    WHERE brand = 0 AND qty < (SELECT 0.5 * avg(qty) FROM line WHERE pid = p.pid) $$),
(18, 'oid', $$
    SELECT cname, oid, placed, sum(qty) FROM customer JOIN orders USING (cid) JOIN line USING (oid)
    WHERE oid IN (SELECT oid FROM line GROUP BY 1 HAVING sum(qty) > 100) GROUP BY 1, 2, 3 $$),
(19, NULL, $$
    SELECT sum(price * (1 - discount)) FROM line l, part p
    WHERE p.pid = l.pid AND brand = 0 AND qty <= 15 AND size <= 5
       OR p.pid = l.pid AND brand = 1 AND qty BETWEEN 10 AND 30 AND mode = 0 $$),
(20, 'sid', $$
    SELECT sid, sname FROM supplier JOIN nation USING (nid)
    WHERE nname <> 'nation 3' AND sid IN (
        SELECT sid FROM offer f WHERE pid IN (SELECT pid FROM part WHERE kind = 0)
          AND stock > (SELECT 2 * sum(qty) FROM line WHERE pid = f.pid AND sid = f.sid)) $$),
(21, 'sname', $$
    SELECT sname, count(*) FROM supplier s JOIN line l USING (sid) JOIN orders USING (oid)
    WHERE done AND received > due
      AND EXISTS (SELECT FROM line WHERE oid = l.oid AND sid <> l.sid)
      AND NOT EXISTS (SELECT FROM line WHERE oid = l.oid AND sid <> l.sid AND received > due)
    GROUP BY 1 $$),
(22, 'digit', $$
    SELECT digit, count(*), sum(balance) FROM (
        SELECT right(cname, 1) AS digit, balance FROM customer c
        WHERE balance > (SELECT avg(balance) FROM customer WHERE balance > 0)
          AND NOT EXISTS (SELECT FROM orders WHERE cid = c.cid)) t GROUP BY 1 $$);

SELECT incr.create_model('q' || n, query, unique_key => key), count(*) FROM queries GROUP BY 1;
SELECT status, count(*), min(inserted) > 0 FROM incr.run() GROUP BY 1;

-- A round changes one table, or from the ninth on, all of them.
CREATE PROCEDURE change(r int) LANGUAGE sql AS $$
    DELETE FROM line WHERE (r = 1 OR r > 8) AND pick(25, lid, r) = 0;
    INSERT INTO line SELECT * FROM lines(r * 1000, r * 1000 + 19) WHERE r = 1 OR r > 8;
    UPDATE line SET oid = pick(150, lid, r), qty = qty + 3, received = received + 9
    WHERE (r = 2 OR r > 8) AND pick(25, lid, -r) = 0;
    UPDATE orders SET cid = pick(60, oid, r), priority = pick(3, oid, r), placed = placed + 200
    WHERE (r = 3 OR r > 8) AND pick(12, oid, r) = 0;
    DELETE FROM orders WHERE (r = 3 OR r > 8) AND pick(30, oid, -r) = 0;
    UPDATE customer SET nid = pick(4, cid, r), balance = pick(900, cid, r), segment = 1 - segment
    WHERE (r = 4 OR r > 8) AND pick(6, cid, r) = 0;
    UPDATE supplier SET nid = pick(4, sid, r), balance = pick(900, sid, r)
    WHERE (r = 5 OR r > 8) AND pick(3, sid, r) = 0;
    UPDATE part SET brand = pick(3, pid, r), kind = 1 - kind WHERE (r = 6 OR r > 8) AND pick(4, pid, r) = 0;
    UPDATE offer SET cost = 1 + pick(50, sid, r), stock = pick(500, pid, r)
    WHERE (r = 7 OR r > 8) AND pick(4, pid + sid, r) = 0;
    UPDATE nation SET rid = 1 - rid WHERE r >= 8 AND nid = r % 4;
    UPDATE region SET rname = 'region ' || 1 - rid WHERE r = 10 $$;

CREATE FUNCTION round_of(r int, OUT wrote boolean, OUT by_key boolean, OUT wrong text)
LANGUAGE plpgsql AS $$
BEGIN
    CALL change(r);
    SELECT bool_or(inserted + updated + deleted > 0), bool_or(message ~ 'keys?$')
    INTO wrote, by_key FROM incr.run();
    SELECT coalesce(string_agg('q' || n, ' '), 'none') INTO wrong FROM queries
    WHERE oracle(('q' || n)::regclass) <> 0;
END $$;
SELECT format('SELECT * FROM round_of(%s)', r) FROM generate_series(1, 12) r \gexec

-- Every model's rows changed at some time, so each was put to the test.
SELECT count(DISTINCT model) FROM incr.runs
WHERE message IS DISTINCT FROM 'recomputed everything: never built' AND inserted + updated + deleted > 0;

SET client_min_messages = warning;
DROP SCHEMA shapes CASCADE;
