"""Running every rule on a heap, and putting their answers in order."""

from pathlib import Path
from typing import Any

from ycrash_mcp.analysis.contract import Analysis, Finding
from ycrash_mcp.analysis.heap import overview
from ycrash_mcp.analysis.heap.compare import save_figures
from ycrash_mcp.analysis.heap.model import Heap
from ycrash_mcp.analysis.heap.rules import finalizers, loaders, suspects, thread_locals, threads, waste
from ycrash_mcp.analysis.heap.rules.common import Case


def report(heap: Heap, report_dir: Path) -> Analysis:
    case = Case(heap)
    loading, locals_, finalizing, leaking, running, wasting = (
        rule.examine(case) for rule in (loaders, thread_locals, finalizers, suspects, threads, waste)
    )
    causes_first = (loading, locals_, finalizing, leaking, running, wasting)
    findings = [finding for outcome in causes_first for finding in outcome.findings]
    summary = overview.summary(case)
    sections = (
        leaking.sections | overview.sections(case) | wasting.sections | running.sections | loading.sections
    )
    _mark_large_objects(case, sections)
    page = [
        overview.totals_section(case, summary),
        *(section for outcome in (locals_, finalizing, leaking) for section in outcome.page),
        overview.tree_section(case),
        overview.histogram_section(heap, [] if leaking.page else ["leak-suspect"]),
        *(section for outcome in (wasting, running, loading) for section in outcome.page),
    ]
    save_figures(case, report_dir)
    return Analysis(findings, summary, overview.warnings(heap), _problem(findings) | sections, page)


def _problem(findings: list[Finding]) -> dict[str, Any]:
    problems = [
        finding.title
        for level in ("critical", "warning")
        for finding in findings
        if finding.severity == level
    ]
    return {"problem": problems} if problems else {}


def _mark_large_objects(case: Case, sections: dict[str, Any]) -> None:
    """yCrash puts `problem` inside the entry that has it."""
    for entry in sections["largeObjects"]:
        for suspect in sections["leakSuspects"]:
            is_on_path = any(step["objectId"] == entry["objectId"] for step in suspect["path"])
            size = suspect["retainedBytes"]
            if is_on_path and entry["retainedBytes"] >= size and case.severity(size) != "info":
                entry.setdefault("problem", f"{suspect['heldBy']} retains {case.share_text(size)}.")
