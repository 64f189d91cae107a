"""The report page, for a notebook or a file."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from stepscope._command import AnyPath, run


@dataclass(frozen=True)
class Report:
    """Displays itself in Jupyter. `page` is the same HTML that `stepscope report` writes."""

    page: str = field(repr=False)
    height: int = 720
    _inputs: tuple[Path, ...] = field(default=(), repr=False, compare=False)

    def save(self, file: AnyPath) -> None:
        """Raises FileExistsError rather than replace a script, or a file that the report was made from."""
        target = Path(file).resolve()
        if target.is_file() and not self._is_page(target):
            inside = (each for source in self._inputs for each in (source, *source.rglob("*")) if each.is_file())
            if target.suffix in (".py", ".ipynb", ".sh") or any(map(target.samefile, inside)):
                raise FileExistsError(f"{file} is a script or the report's input; choose another name")
        Path(file).write_text(self.page, encoding="utf-8")

    @staticmethod
    def _is_page(file: Path) -> bool:
        with file.open("rb") as opened:
            return b"<title>stepscope report</title>" in opened.read(1024)

    def _repr_html_(self) -> str:
        import html

        # A frame keeps the page's script and style apart from the notebook's.
        return (
            '<iframe title="stepscope report" sandbox="allow-scripts allow-popups allow-popups-to-escape-sandbox" '
            f'style="width:100%;height:{self.height:d}px;border:0" srcdoc="{html.escape(self.page)}"></iframe>'
        )


def report(
    path: AnyPath = "stepscope-captures/latest",
    *,
    against: AnyPath | None = None,
    rank: int | None = None,
    redact: bool = False,
    height: int = 720,
) -> Report:
    """The report on a capture or trace, by default the latest capture. Raises RuntimeError when it cannot be read."""
    page = run(
        "report", os.path.realpath(os.path.expanduser(path)), output="-", against=against, rank=rank, redact=redact
    )
    return Report(page, height, tuple(Path(each).expanduser().resolve() for each in (path, against) if each))
