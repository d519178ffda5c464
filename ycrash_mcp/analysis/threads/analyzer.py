"""Thread dumps to findings."""

from ycrash_mcp.analysis.contract import Analysis, Task
from ycrash_mcp.analysis.threads.census import Census
from ycrash_mcp.analysis.threads.page import page
from ycrash_mcp.analysis.threads.reading import read_sources
from ycrash_mcp.analysis.threads.rules import diagnose
from ycrash_mcp.analysis.threads.sections import sections, summary
from ycrash_mcp.analysis.threads.series import Series
from ycrash_mcp.analysis.threads.storage import save
from ycrash_mcp.units import counted

_READING_SHARE = 0.7


def analyze(task: Task) -> Analysis:
    snapshots, warnings = read_sources(
        task.sources, lambda done: task.progress(done * _READING_SHARE, "Reading the threads")
    )
    task.progress(_READING_SHARE, "Following the locks")
    series = Series(snapshots)
    findings = diagnose(series)
    task.progress(0.9, "Writing the report")
    save(snapshots, task.report_dir)
    census = Census(series.focus)
    return Analysis(
        findings,
        summary(series),
        warnings + _warnings(series),
        sections(series, census, findings),
        page(series, census),
    )


def _warnings(series: Series) -> list[str]:
    warnings = []
    snapshots = [moment.snapshot for moment in series.moments]
    for moment in [moment for moment in series.moments if moment.snapshot.cut_off][:10]:
        warnings.append(
            f"Snapshot {moment.number} ({moment.snapshot.source}) ends early, after "
            f"{counted(len(moment.threads), 'thread')}, so threads and lock owners may be missing."
        )
    if series.jvm_count > 1:
        warnings.append(
            f"The snapshots come from {series.jvm_count:,} different JVMs or tools. "
            "Each was compared only with others of its own."
        )
    if copies := sum(run.copies for run in series.runs):
        warnings.append(
            f"{counted(copies, 'snapshot')} had the same time and content as another, and so added nothing."
        )
    if any(not snapshot.threads for snapshot in snapshots):
        warnings.append("A deadlock report came without its list of threads. Give the whole dump.")
    if not all(snapshot.has_states for snapshot in snapshots):
        warnings.append(
            "This format prints no Java thread states and no lock lines. States were inferred from the "
            "frames, and lock contention cannot be seen."
        )
    if any(snapshot.stacks_cut for snapshot in snapshots):
        warnings.append("Stacks end in '...': ThreadInfo.toString() keeps only the innermost 8 frames.")
    return warnings
