"""One scrape of /metrics."""

import re

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [
            (match[1], dict(_LABEL.findall(match[2] or "")), float(match[3]))
            for match in map(_SAMPLE.match, text.splitlines())
            if match
        ]

    def series(self, name: str, **labels: object) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each series that has this name and at least these labels."""
        wanted = {label: str(value) for label, value in labels.items()}.items()
        return [
            (has, value) for n, has, value in self.samples if n == name and wanted <= has.items()
        ]

    def sum(self, name: str, **labels: object) -> float | None:
        """None if there is no such series, so that a misspelt name never passes for zero."""
        values = [value for _, value in self.series(name, **labels)]
        return sum(values) if values else None
