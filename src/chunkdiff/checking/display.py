"""Reports that print as text in a terminal and as HTML in a notebook."""

import html
from collections.abc import Sequence

Table = Sequence[Sequence[str]]  # the first row holds the headings


class Report:
    def _blocks(self) -> list[str | Table]:
        """Its paragraphs and tables, in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(block if isinstance(block, str) else _as_text(block) for block in self._blocks())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(block)}</p>" if isinstance(block, str) else _as_html(block)
            for block in self._blocks()
        )


def _as_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table)]
    return "\n".join(
        "  " + "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    )


def _as_html(table: Table) -> str:
    def cells(row: Sequence[str], tag: str) -> str:
        return "".join(
            f'<{tag} style="text-align:{"right" if i else "left"}">{html.escape(cell)}</{tag}>'
            for i, cell in enumerate(row)
        )

    body = "".join(f"<tr>{cells(row, 'td')}</tr>" for row in table[1:])
    return f"<table><thead><tr>{cells(table[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"


def duration(seconds: float) -> str:
    size, unit = (1, "s") if seconds >= 0.9995 else (1e-3, "ms") if seconds >= 0.9995e-3 else (1e-6, "µs")
    return f"{seconds / size:.3g} {unit}"
