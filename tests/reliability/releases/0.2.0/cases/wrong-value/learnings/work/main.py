import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print('work', file=trail)
Path('sum.json').write_text('{"sum": "three"}')
