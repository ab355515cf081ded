import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print('send', file=trail)
Path("copy.txt").write_text(Path(sys.argv[1]).read_text())
