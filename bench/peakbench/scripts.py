"""Seeded input for the calculator and the database. Each `unseen` part is one that training leaves out."""

import random

PRIMES = """
define primes(limit) {
  auto n, d, count
  scale = 0
  for (n = 3; n < limit; n += 2) {
    for (d = 3; d * d <= n && n % d; d += 2) {}
    if (d * d > n) count += 1
  }
  return count
}
"""

SHOP = """
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, day INTEGER, cents INTEGER, note TEXT);
CREATE TEMP VIEW draw AS
  WITH RECURSIVE d(i, x) AS (SELECT 1, {seed} UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM d LIMIT {rows})
  SELECT * FROM d;
INSERT INTO customer SELECT i, printf('%x', x), x % 40 FROM draw LIMIT {rows} / 10;
INSERT INTO sale SELECT i, 1 + x % ({rows} / 10), x / 7 % 365, x / 11 % 50000, printf('item %d of %x', x % 997, x)
  FROM draw;
CREATE INDEX sale_by_customer ON sale(customer, day);
SELECT region, count(*), sum(cents) FROM sale JOIN customer c ON c.id = customer GROUP BY 1 ORDER BY 1;
SELECT count(*), max(note) FROM sale WHERE note LIKE '%1_ of %a%';
UPDATE sale SET cents = cents * 9 / 10, day = day + 1 WHERE day % 7 = 0;
DELETE FROM sale WHERE cents < 4000;
SELECT name, (SELECT max(cents) FROM sale WHERE customer = c.id) AS top FROM customer c ORDER BY top DESC, 1 LIMIT 50;
"""

SHOP_UNSEEN = """
SELECT day, sum(sum(cents)) OVER (ORDER BY day ROWS 6 PRECEDING) FROM sale GROUP BY day;
SELECT count(DISTINCT upper(substr(note, 6, 8))) FROM sale;
"""


def sums(digits: int, rounds: int, seed: int, unseen: bool) -> bytes:
    """A script for `bc -l`: library functions to many digits, and a loop over small integers."""
    rng = random.Random(seed)
    functions = ["s", "l", "a", "sqrt", *(["e", "c"] if unseen else [])]
    lines = [PRIMES]
    for _ in range(rounds):
        lines.append(f"scale = {digits}")
        lines += [f"{function}({rng.uniform(0.3, 3):.4f})" for function in functions]
        lines.append(f"primes({rng.randrange(2000, 3000)})")
    return "\n".join([*lines, "quit", ""]).encode()


def queries(rows: int, seed: int, unseen: bool) -> bytes:
    """SQL that fills two tables, then joins, searches and changes them."""
    return (SHOP.format(rows=rows, seed=seed) + (SHOP_UNSEEN if unseen else "")).encode()


# Whole numbers in arrays, recursion and output in another base, where `sums` has long fractions.
COUNTING = b"""
define gcd(a, b) { if (b == 0) return a; return gcd(b, a % b); }
for (i = 0; i < 30000; i++) count[gcd(i * 7919 % 10007, 360)] += 1
for (i = 1; i <= 360; i++) if (count[i]) print i, " ", count[i], "\\n"
obase = 7
3 ^ 4000
quit
"""

# Text and a walk through a graph, where `queries` has tables and indexes.
WALKING = b"""
CREATE TABLE edge(a INTEGER, b INTEGER, PRIMARY KEY(a, b)) WITHOUT ROWID;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 40000)
  INSERT OR IGNORE INTO edge SELECT i % 20011, i * i % 20011 FROM n;
WITH RECURSIVE seen(v) AS (SELECT 2 UNION SELECT (b + v) % 20011 FROM edge JOIN seen ON a = v) SELECT count(*) FROM seen;
SELECT sum(json_extract(json_object('from', a, 'to', json_array(b, a + b)), '$.to[1]')) FROM edge;
SELECT max(replace(hex(date(2451545 + a)), '2D', '-')), count(DISTINCT strftime('%W', 2451545 + b)) FROM edge;
"""
