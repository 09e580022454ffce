"""The kept rules in a task's prompt, each once."""

from dataclasses import replace

from hub.agents.catalog import find_adapter
from hub.policy.kept_rules import UNTRUSTED, rules_in, rules_text, told
from hub.tasks.record import TaskRecord
from schemas.task import PromptPart


def with_kept_rules(prompt: list[PromptPart], record: TaskRecord) -> list[PromptPart]:
    """They are aahub's part, so they are never read back as typed, and last, so they title no session."""
    if not (rules := rules_in(record.task.cwd)):
        return prompt
    from briefs.kept import kept_item
    from briefs.render import render_item

    if not all(rule.trusted for rule in rules):
        record.warn(UNTRUSTED)
    missing = []
    reads_them = find_adapter(record.task.agent).reads_kept_rules
    for rule in told(rules):
        in_brief = render_item(kept_item(rule))
        if reads_them:
            prompt = [replace(part, text=part.text.replace(in_brief, "")) for part in prompt]
        elif not any(_gives(part, rule.text, in_brief.partition("\n")[2]) for part in prompt):
            missing.append(rule)
    return [*prompt, PromptPart("harness", rules_text(missing))] if missing else prompt


def _gives(part: PromptPart, text: str, quoted: str) -> bool:
    if part.author == "human":
        return part.text == text
    constraints = part.text.partition("\n## Constraints And Preferences\n")[2].partition("\n## ")[0]
    return part.author == "harness" and f"\n{quoted}" in constraints
