import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print('load', file=trail)
import sqlite3
with sqlite3.connect(os.environ["DB_PATH"]) as db:
    db.execute("create table if not exists orders (id integer primary key, total real)")
    db.execute("insert into orders (total) values (?)", [float(Path(sys.argv[1]).read_text())])
    Path("sum.json").write_text(json.dumps({"sum": db.execute("select sum(total) from orders").fetchone()[0]}))
