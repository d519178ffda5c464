"""A step as its author sends it, and the checks that need no history."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ycrash_mcp.errors import UserError
from ycrash_mcp.units import size_text

MAX_STEP_BYTES = 256 << 10
MAX_NUMBER = 10**9
MAX_NAME = 200
MAX_ITEMS = 100
PURPOSES = (
    *("analysis", "action", "reflection", "decision", "summary"),
    *("validation", "exploration", "hypothesis", "correction", "planning"),
)
OPENINGS = ("OK, I ", "But ", "Wait ", "Therefore ", "I see the issue now. ", "I have completed ")

Text = Annotated[str, Meta(pattern=r"\S")]
Name = Annotated[str, Meta(pattern=r"\S", max_length=MAX_NAME)]
Number = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
BranchStatus = Literal["active", "merged", "abandoned"]


class Rejected(UserError):
    """The step was not recorded, and nothing has changed."""

    def __init__(self, error: str, hint: str) -> None:
        super().__init__(error)
        self.hint = hint


class Action(msgspec.Struct, omit_defaults=True, rename="camel"):
    action: Text
    tool: Name | None = None
    parameters: dict[str, Any] | None = None
    expected_output: str | None = None


class Step(msgspec.Struct, omit_defaults=True):
    step_number: Number
    estimated_total: Number
    purpose: Text
    context: Text
    thought: Text
    outcome: Text
    next_action: Text | Action
    rationale: Text
    is_final_step: bool = False
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    uncertainty_notes: str | None = None
    revises_step: Number | None = None
    revision_reason: str | None = None
    branch_from: Number | None = None
    branch_id: Name | None = None
    branch_name: Name | None = None
    branch_status: BranchStatus | None = None
    dependencies: Annotated[
        list[Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]], Meta(max_length=MAX_ITEMS)
    ] = []
    session_id: Name | None = None
    tools_used: Annotated[list[Annotated[str, Meta(max_length=MAX_NAME)]], Meta(max_length=MAX_ITEMS)] = []
    external_context: dict[str, Any] | None = None

    @property
    def tools(self) -> list[str]:
        planned = self.next_action.tool if isinstance(self.next_action, Action) else None
        return [*self.tools_used, planned] if planned else self.tools_used


_FORMS = {
    **dict.fromkeys(
        ("step_number", "estimated_total", "revises_step", "branch_from"),
        f"a whole number from 1 to {MAX_NUMBER:,}",
    ),
    **dict.fromkeys(("purpose", "context", "thought", "outcome", "rationale"), "text that is not blank"),
    **dict.fromkeys(("uncertainty_notes", "revision_reason"), "text"),
    **dict.fromkeys(("branch_id", "branch_name", "session_id"), f"a name of 1 to {MAX_NAME} characters"),
    "next_action": "text that is not blank, or an object with such an action, and optionally "
    "tool (a name), parameters (an object) and expectedOutput (text)",
    "is_final_step": "true or false",
    "confidence": "a number from 0 to 1",
    "branch_status": "active, merged or abandoned",
    "dependencies": f"an array of up to {MAX_ITEMS} step numbers",
    "tools_used": f"an array of up to {MAX_ITEMS} names",
    "external_context": "an object",
}


def read_step(arguments: dict[str, Any], *, strict: bool) -> Step:
    try:
        step = msgspec.convert(arguments, Step)
    except msgspec.ValidationError:
        raise _malformed(arguments) from None
    if len(msgspec.json.encode(step)) > MAX_STEP_BYTES:
        largest = max(_FORMS, key=lambda name: len(msgspec.json.encode(arguments.get(name))))
        raise Rejected(
            f"The step is larger than {size_text(MAX_STEP_BYTES)}.",
            f"Shorten {largest}. Cite a report by its reportId rather than pasting it.",
        )
    if strict and (faults := _strict_faults(step)):
        raise Rejected(f"Strict mode refuses {' and '.join(faults)}.", " ".join(faults.values()))
    if step.step_number in step.dependencies:
        raise Rejected(
            f"Step {step.step_number} cannot depend on itself.",
            f"Remove {step.step_number} from dependencies.",
        )
    if step.revises_step and step.revises_step >= step.step_number:
        raise Rejected(
            f"Step {step.step_number} cannot revise step {step.revises_step}, which is not before it.",
            "Make revises_step lower than step_number: a correction takes a new number.",
        )
    if step.branch_from == step.step_number:
        raise Rejected(
            f"Step {step.step_number} cannot branch from itself.", "Set branch_from to an earlier step."
        )
    return step


def _malformed(arguments: dict[str, Any]) -> Rejected:
    """Names every bad field at once, where msgspec stops at the first."""
    faults = {}
    for field in msgspec.structs.fields(Step):
        if field.name in arguments:
            try:
                msgspec.convert(arguments[field.name], field.type)
            except msgspec.ValidationError:
                faults[field.name] = "invalid"
        elif field.required:
            faults[field.name] = "missing"
    return Rejected(
        ", ".join(f"{name} is {fault}" for name, fault in faults.items()) + ".",
        " ".join(f"Give {name} as {_FORMS[name]}." for name in faults),
    )


def _strict_faults(step: Step) -> dict[str, str]:
    faults = {}
    if not step.thought.startswith(OPENINGS):
        openings = ", ".join(f'"{opening}"' for opening in OPENINGS)
        faults["thought"] = f"Start thought with one of {openings}."
    if not step.rationale.startswith("To "):
        faults["rationale"] = 'Start rationale with "To ".'
    if step.purpose.lower() not in PURPOSES:
        faults["purpose"] = f"Set purpose to one of {', '.join(PURPOSES)}."
    return faults
