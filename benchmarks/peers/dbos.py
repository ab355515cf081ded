"""The decision and storage workloads in DBOS."""

from dbos import DBOS

from benchmarks.peers.common import durable


def decisions(folder, steps, url=None):
    @DBOS.step()
    def decide(count):
        return count + 1

    @DBOS.workflow()
    def run():
        count = 0
        while count < steps:
            count = decide(count)
        return count

    _launch(url or _sqlite(folder))
    return run


def store(folder, messages):
    @DBOS.step()
    def add(number):
        return messages[number]

    @DBOS.workflow()
    def run():
        return len([add(number) for number in range(len(messages))])

    _launch(_sqlite(folder))
    return run()


def _sqlite(folder):
    durable(f"{folder}/dbos.db").close()  # WAL is a property of the file, and DBOS does not choose it
    return f"sqlite:///{folder}/dbos.db"


def _launch(url):
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
