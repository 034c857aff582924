"""Runs a paper's study into a folder, and writes its report."""

from pathlib import Path

from platecore.cache import keep_compiled_code
from platecore.errors import unknown
from platecore.files import atomic_output
from platecore.progress import log
from platewave.jobs.learning import REPORT_FILE
from platewave.papers.findings import Findings
from platewave.papers.placement import PlacementPaper
from platewave.papers.stages import Stages
from platewave.papers.tapping import TapPaper
from platewave.reports import write_report, write_table

Paper = PlacementPaper | TapPaper
PAPERS: dict[str, type[Paper]] = {"placement": PlacementPaper, "tap": TapPaper}


def rerun_paper(paper: str | Paper, output: str | Path, force: bool = False) -> Findings:
    """Rerun the `placement` or the `tap` paper's experiments, or go on with a run in `output`.

    The folder gets `report.html`, a CSV file for each table, and the `stages`.
    """
    if isinstance(paper, str):
        if paper.lower() not in PAPERS:
            raise unknown("paper", paper, PAPERS)
        paper = PAPERS[paper.lower()]()
    with Stages.opened(Path(output), repr(paper), force) as stages:
        log.info(
            "The whole study takes about %d minutes on one core. The same command resumes it.",
            paper.MINUTES,
        )
        keep_compiled_code()
        findings = paper.findings(stages)
    with atomic_output(output, force=True) as draft:
        draft.mkdir()
        for table in findings.tables:
            write_table(draft / f"{table.name}.csv", table.header, table.rows)
        write_report(draft / REPORT_FILE, "paper.html", findings=findings)
    log.info("The report is %s.", Path(output) / REPORT_FILE)
    return findings
