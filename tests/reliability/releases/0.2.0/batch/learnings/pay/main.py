import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print('pay', file=trail)
with open(DB / "keys", "a") as keys: print(os.environ["VAR_ITEM_KEY"], file=keys)
