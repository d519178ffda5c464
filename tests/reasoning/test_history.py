import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.reasoning.steps import history, markdown, numbers, record, record_up_to, step, warnings
from tests.support.mcp import stdio_server
from tests.support.mcp_sockets import http_server
from tests.support.product import SAMPLES, THREAD_DUMP, answer, refusal
from ycrash_mcp.reasoning.markdown import step as step_as_markdown

MARKUP = [*"\\`*_[]()<>&~|#!-+=:1. \n\ra", "![x](y)", "<img src=x>", "```", "    ", "&lt;", "---", "1. "]


def in_doubt(page):
    return {
        each["step_number"]: [link["step_number"] for link in each["depends_on_revised"]]
        for each in page["steps"]
        if "depends_on_revised" in each
    }


def test_steps_that_rest_on_a_revised_one_are_marked_however_indirectly(client):
    record(client, 1)
    record(client, 2, dependencies=[1])
    record(client, 3, dependencies=[2])
    record(client, 4)
    assert in_doubt(history(client)) == {}
    record(client, 5, revises_step=1, dependencies=[1])
    assert not warnings(record(client, 6, dependencies=[1, 4, 5]))
    assert "since revised" in warnings(record(client, 7, dependencies=[1]))
    assert in_doubt(history(client)) == {2: [1], 3: [2], 7: [1]}
    assert in_doubt(history(client, offset=2, limit=1)) == {3: [2]}
    assert history(client)["steps"][0]["revised_by"] == {"id": 5, "step_number": 5}
    assert markdown(client).count("**In doubt:**") == 3


def test_a_number_means_the_step_on_ones_own_branch(client):
    record(client, 1)
    for name in "ab":
        record(client, 2, branch_from=1, branch_id=name)
    record(client, 3, branch_id="a", dependencies=[1, 2])
    assert [link["id"] for link in history(client)["steps"][-1]["dependencies"]] == [1, 2]


def test_pages_stay_within_the_cap_and_lose_nothing(client):
    thought = "Größe *[x]* " * 300
    record_up_to(client, 40, thought=thought)
    steps, offset = [], 0
    while offset is not None:
        page = history(client, offset=offset)
        assert len(json.dumps(page)) <= 24_000
        steps, offset = steps + page["steps"], page.get("nextOffset")
    assert [(each["step_number"], each["thought"]) for each in steps] == [(n, thought) for n in range(1, 41)]

    pages = [markdown(client)]
    while more := re.search(r"with offset (\d+)", pages[-1]):
        pages.append(markdown(client, offset=int(more[1])))
    assert max(len(page.encode()) for page in pages) <= 24_000
    assert re.findall(r"### Step (\d+)", "".join(pages)) == [str(number) for number in range(1, 41)]
    assert "".join(pages).count("# Investigation") == 1


def test_many_long_branches_leave_room_for_steps(client):
    record(client, 1)
    for number in range(2, 101):
        record(client, number, branch_from=1, branch_name="*" * 200, tools_used=[f"{number:_>200}"])
    page = history(client)
    assert (page["branchesTotal"], page["tools_usedTotal"]) == (99, 99)
    assert len(json.dumps(page)) <= 24_000
    assert len(page["steps"]) > 5
    assert len(markdown(client).encode()) <= 24_000


def test_asking_for_what_is_not_there_says_what_is(client):
    record(client, 1)
    assert "This session has 1" in refusal(client, "crash_history", chain=2)
    assert "list of your sessions" in refusal(client, "crash_history", session_id="other")
    assert numbers(history(client, offset=5)) == []


def test_the_post_mortem_opens_with_its_conclusion_and_masks_passwords(client):
    record(
        client,
        1,
        session_id="INC-7",
        next_action={"action": "sign in", "parameters": {"password": "planted"}},
    )
    record(client, 2, session_id="INC-7", outcome="user_id had no index", is_final_step=True)
    text = markdown(client, session_id="INC-7")
    assert text.startswith(
        "# Investigation: INC-7\n\nCompleted, with 2 steps.\n\n**Conclusion:** user_id had no"
    )
    assert "planted" not in text


@given(st.lists(st.sampled_from(MARKUP), max_size=12).map("".join))
def test_users_text_stays_text_in_markdown(text):
    def shape(words):
        row = step(1, purpose=f"a{words}", thought=f"{words}z") | {"id": 1, "timestamp": "now"}
        blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(step_as_markdown(row))
        tokens = [token for block in blocks for token in block.children or [block]]
        markup = [token.type for token in tokens if token.type not in ("text", "hardbreak")]
        return markup, "".join("".join(token.content for token in tokens).split())

    markup, words = shape(text)
    assert markup == shape("")[0]
    assert f"Thought:{''.join(text.split())}z" in words


@pytest.mark.parametrize(
    "citing", [lambda r: {"reportId": r["reportId"]}, lambda r: {"see": [{"at": r["webReport"]}]}]
)
def test_a_cited_reports_findings_and_link_stand_beside_the_step(tmp_path, citing):
    variables = {"YCRASH_MCP_DATA_DIR": tmp_path}
    with stdio_server("--toolsets", "analysis,reasoning", "--allow", SAMPLES, env=variables) as client:
        report = answer(client, "analyzeThreadDump", filePath=THREAD_DUMP)
        assert not warnings(record(client, 1, external_context=citing(report) | {"md5": "0" * 32}))
        (cited,) = history(client)["steps"][0]["reports"]
        assert (cited["webReport"], cited["kind"], cited["isProblem"]) == (
            report["webReport"],
            "threads",
            True,
        )
        assert cited["findings"][0].items() < report["findings"][0].items()
        assert f"(<{report['webReport']}>)\n  - **critical:** " in markdown(client)
        shutil.rmtree(tmp_path / "reports")
        assert "There is no report" in history(client)["steps"][0]["reports"][0]["error"]
        assert "There is no report" in markdown(client)


def test_over_http_a_citation_links_to_the_served_page():
    with (
        http_server("--toolsets", "analysis,reasoning", "--allow", SAMPLES) as server,
        server.client() as client,
    ):
        report_id = answer(client, "analyzeThreadDump", filePath=THREAD_DUMP)["reportId"]
        record(client, 1, external_context={"reportIds": [report_id]})
        assert (
            history(client)["steps"][0]["reports"][0]["webReport"] == f"{server.base_url}/reports/{report_id}"
        )


def test_a_citation_that_leads_nowhere_is_a_warning(client):
    response = record(client, 1, external_context={"report_ids": ["f" * 32, "../elsewhere"]})
    assert f"no report {'f' * 32}" in warnings(response)
    assert "'../elsewhere' in external_context is not a reportId" in warnings(response)
