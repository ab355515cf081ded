import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print('fetch', file=trail)
URL = 'http://127.0.0.1:34951'
import time, urllib.request
price = json.load(urllib.request.urlopen(f"{URL}/price?item={os.environ['VAR_ITEM_KEY']}"))
urllib.request.urlopen(f"{URL}/total", json.dumps({"total": 2 * price, "at": time.time()}).encode()).read()
