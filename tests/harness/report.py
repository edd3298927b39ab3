# SPDX-License-Identifier: GPL-2.0
"""The output of `perf stat -j`, parsed."""

import json

# Rows that agree on these belong to one block.
BLOCK_KEYS = ("function", "object", "key", "interval", "thread", "cpu")


class Row(dict):
    """One JSON line."""

    @property
    def value(self):
        """counter-value as a number. Fails on <not counted> and <not supported>."""
        text = self["counter-value"]
        assert not text.startswith("<"), f"{self['event']} is {text}"
        return float(text)


class Block:
    """The rows of one function or context, by event: block["page-faults"].value."""

    def __init__(self, rows):
        self.rows = rows
        self.function, self.object, self.key = (rows[0].get(name) for name in BLOCK_KEYS[:3])
        self.events = [row["event"] for row in rows if "event" in row]

    def __contains__(self, event):
        return event in self.events

    def __getitem__(self, event):
        found = [row for row in self.rows if row.get("event") == event]
        assert len(found) == 1, f"{len(found)} rows for {event} among {self.events}"
        return found[0]

    def __repr__(self):
        values = {row.get("event"): row.get("counter-value") for row in self.rows}
        return f"<{self.function} ({self.object}, {self.key}): {values} {self.warnings}>"

    def value(self, event):
        return self[event].value

    @property
    def calls(self):
        return int(self.value("calls"))

    @property
    def probe(self):
        return self["calls"]["probe"]

    @property
    def warnings(self):
        return [warning for row in self.rows for warning in row.get("warnings", [])]


class Report:
    """report["hot"] is hot's block. `result` is the run that made the report, if any."""

    def __init__(self, text, result=None):
        self.text = text
        self.result = result
        lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
        rows = [Row(json.loads(line)) for line in lines]
        self.header = next((row for row in rows if "funcstat-format" in row), None)
        self.single_calls = [row for row in rows if "time" in row and "slowest" not in row]
        self.slowest = [row for row in rows if "slowest" in row]
        self.rows = [row for row in rows if not {"funcstat-format", "time"} & set(row)]
        groups = {}
        # probes-missed belongs to the run, not to a function.
        for row in (row for row in self.rows if row.get("event") != "probes-missed"):
            groups.setdefault(tuple(row.get(name) for name in BLOCK_KEYS), []).append(row)
        self.blocks = [Block(group) for group in groups.values()]

    def __getitem__(self, function):
        return self.block(function)

    def __repr__(self):
        return f"<Report {self.blocks}>"

    def block(self, function=None, **fields):
        """The one block with this function and these other fields (key=, object=, cpu=...)."""
        if function is not None:
            fields["function"] = function
        found = [
            block
            for block in self.blocks
            if all(block.rows[0].get(name) == value for name, value in fields.items())
        ]
        assert len(found) == 1, f"{len(found)} blocks match {fields} in {self}"
        return found[0]

    def total(self, event):
        """The sum of an event over all blocks."""
        found = [row.value for row in self.rows if row.get("event") == event]
        assert found, f"no row for {event} in {self}"
        return sum(found)

    @property
    def warnings(self):
        return [warning for block in self.blocks for warning in block.warnings]
