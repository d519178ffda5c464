"""`ycrash-mcp query`: `queryReport` without a server."""

import argparse

from ycrash_mcp.analysis.contract import Query
from ycrash_mcp.cli import settings
from ycrash_mcp.cli.environment import Environment
from ycrash_mcp.cli.plain import print_json
from ycrash_mcp.engine import process
from ycrash_mcp.engine.jobs import QueryJob
from ycrash_mcp.engine.parameters import QUERY_PARAMETERS
from ycrash_mcp.engine.querying import run_query
from ycrash_mcp.engine.results import presented

_TYPES = {"string": str, "integer": int, "number": float}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report_id", metavar="REPORT_ID")
    parser.add_argument("view", nargs="?", default="summary", help=QUERY_PARAMETERS["view"]["description"])
    for name, key in zip(Query.__struct_fields__[1:], Query.__struct_encode_fields__[1:], strict=True):
        option, rules = "--" + name.replace("_", "-"), QUERY_PARAMETERS[key]
        if rules["type"] == "boolean":
            parser.add_argument(option, action="store_true", help=rules["description"])
        else:
            parser.add_argument(option, type=_TYPES[rules["type"]], help=rules["description"])


def run(arguments: argparse.Namespace, environment: Environment) -> int:
    process.prepare()
    store = settings.store(environment)
    given = {name: getattr(arguments, name) for name in Query.__struct_fields__}
    query = Query(**{name: value for name, value in given.items() if value is not None})
    with process.shortages_explained():
        result = run_query(
            QueryJob(store, settings.max_embedded_bytes(environment), arguments.report_id, query)
        )
    print_json(presented(result, store.link))
    return 0
