BEGIN TRANSACTION;
CREATE TABLE orders (id integer primary key, total real);
INSERT INTO "orders" VALUES(1,2.5);
COMMIT;
PRAGMA user_version = 0;
