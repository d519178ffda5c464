"""The parameters of `crash` and `crash_history`, as a host sees them."""

from ycrash_mcp.reasoning.steps import OPENINGS, PURPOSES
from ycrash_mcp.tools.common import parameter, schema

MAX_PAGE_STEPS = 100
ACTION = {
    "action": parameter("string", "What to do."),
    "tool": parameter("string", "The tool to call."),
    "parameters": parameter("object", "Its arguments."),
    "expectedOutput": parameter("string", "What it should show."),
}
_CHAIN_ID = parameter("string", "From an earlier response of crash, if that had one.")
REQUIRED = {
    "step_number": parameter("integer", "From 1. Step 1 after a final step starts a new chain.", minimum=1),
    "estimated_total": parameter("integer", "How many steps you now expect.", minimum=1),
    "purpose": parameter("string", f"Such as {', '.join(PURPOSES)}."),
    "context": parameter("string", "What is known so far."),
    "thought": parameter("string", "The reasoning of this step."),
    "outcome": parameter("string", "Its result, found or expected."),
    "next_action": {
        "description": "What to do next.",
        "anyOf": [{"type": "string"}, schema(ACTION, "action")],
    },
    "rationale": parameter("string", "Why that comes next."),
}
OPTIONAL = {
    "is_final_step": parameter("boolean", "Completes the chain. Nothing else does."),
    "confidence": parameter("number", "From 0 to 1. Below 0.5 brings a warning.", minimum=0, maximum=1),
    "uncertainty_notes": parameter("string", "Doubts and assumptions."),
    "revises_step": parameter("integer", "An earlier step that this one corrects.", minimum=1),
    "revision_reason": parameter("string", "What was wrong with it."),
    "branch_from": parameter("integer", "Starts an alternative from that step.", minimum=1),
    "branch_id": parameter("string", "Names a new branch or, without branch_from, continues a known one."),
    "branch_name": parameter("string", "The branch's name for people."),
    "branch_status": parameter(
        "string", "Closes this step's branch, or reopens it.", enum=["active", "merged", "abandoned"]
    ),
    "dependencies": parameter("array", "The steps that this one rests on.", items={"type": "integer"}),
    "session_id": parameter("string", "Keeps this problem's chain apart from your others."),
    "tools_used": parameter("array", "Tools called for this step.", items={"type": "string"}),
    "external_context": parameter("object", 'Supporting data. Cite reports as {"reportIds": ["..."]}.'),
    "chain_id": _CHAIN_ID,
}
HISTORY = {
    "format": parameter("string", "Default json. markdown suits a post-mortem.", enum=["json", "markdown"]),
    "session_id": parameter("string", "As given to crash."),
    "chain": parameter("integer", "One of the session's chains, by number. Default the latest.", minimum=1),
    "offset": parameter("integer", "Steps to skip: the last page's nextOffset.", minimum=0, maximum=2**31),
    "limit": parameter("integer", "Most steps to return.", minimum=1, maximum=MAX_PAGE_STEPS),
    "chain_id": _CHAIN_ID,
}
STRICT_RULES = (
    f" Strict mode is on: thought starts with one of {', '.join(map(repr, OPENINGS))}, "
    "rationale starts with 'To ', and purpose is one of those listed."
)
