"""`ycrash-mcp compare`: `compareReports` without a server."""

import argparse

from ycrash_mcp.cli import settings
from ycrash_mcp.cli.environment import Environment
from ycrash_mcp.cli.plain import print_json
from ycrash_mcp.engine import process
from ycrash_mcp.engine.jobs import CompareJob
from ycrash_mcp.engine.querying import run_comparison
from ycrash_mcp.engine.results import presented


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", help="the reportId from before")
    parser.add_argument("candidate", help="the reportId from after")


def run(arguments: argparse.Namespace, environment: Environment) -> int:
    process.prepare()
    store = settings.store(environment)
    job = CompareJob(store, settings.max_embedded_bytes(environment), arguments.baseline, arguments.candidate)
    with process.shortages_explained():
        result = run_comparison(job)
    print_json(presented(result, store.link))
    return 0
