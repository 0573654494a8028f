"""What Nomad's reader rewrites: the shorthands of a job file, and the defaults that it adds."""

from collections.abc import Callable

from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.budget import size_of
from embedded_agent.hcl.durations import SECOND
from embedded_agent.hcl.source import Mistake
from embedded_agent.hcl.syntax import Block
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.job import Spec

TextOf = Callable[[Spec], Instance]

# Of several in one block, the last here wins.
_OPERATORS = {
    "Constraint": ("version", "semver", "regexp", "set_contains"),
    "Affinity": (
        "version", "semver", "regexp", "set_contains_any", "set_contains_all", "set_contains"
    ),
}  # fmt: skip
_DEFAULTS: dict[str, Spec] = {
    "Vault": {"Env": True, "DisableFile": False, "ChangeMode": "restart"},
    "Template": {
        "ChangeMode": "restart", "Perms": "0644", "Splay": 5 * SECOND, "ErrMissingKey": False
    },
    "ChangeScript": {"Args": [], "Timeout": 5 * SECOND, "FailOnError": False},
}  # fmt: skip
_TASK_SCALING = {"cpu": "vertical_cpu", "mem": "vertical_mem"}


def expand(kind: str, spec: Spec, text_of: TextOf) -> None:
    """Called on each block once its own blocks are done."""
    short = {name: spec.pop(name, None) for name in KINDS[kind].shorthands}
    for key, default in _DEFAULTS.get(kind, {}).items():
        if spec[key] is None:
            spec[key] = default
    match kind:
        case "Constraint" | "Affinity":
            _comparison(spec, short, _OPERATORS[kind])
        case "Periodic" if spec["Spec"] is not None or spec["Specs"] is not None:
            spec["SpecType"] = "cron"
        case "Task":
            _task(spec, text_of)
        case "Group":
            _group(spec, short, text_of)
        case "Job":
            _job(spec, short, text_of(spec))


def _comparison(spec: Spec, short: Spec, operators: tuple[str, ...]) -> None:
    for operator in operators:
        if short[operator]:
            spec["Operand"], spec["RTarget"] = operator, short[operator]
    if short.get("distinct_hosts") is not None:
        spec["Operand"], spec["RTarget"] = "distinct_hosts", str(short["distinct_hosts"]).lower()
    if short.get("distinct_property"):
        spec["Operand"], spec["LTarget"] = "distinct_property", short["distinct_property"]
    spec["Operand"] = spec["Operand"] or "="


def _split_ports(owner: Spec | None) -> None:
    for network in (owner and owner["Networks"]) or ():
        if ports := network["DynamicPorts"]:
            network["ReservedPorts"] = [port for port in ports if port["Value"] > 0] or None
            network["DynamicPorts"] = [port for port in ports if port["Value"] <= 0] or None


def _task(task: Spec, text_of: TextOf) -> None:
    _split_ports(task["Resources"])
    identities = task["Identities"] or []
    for position, identity in enumerate(identities):
        if identity["Name"] in ("", "default"):
            task["Identity"] = identities.pop(position)
            break
    unused = dict(_TASK_SCALING)
    for policy in task["ScalingPolicies"] or ():
        block = text_of(policy).block
        type_ = unused.pop(block.labels[0].lower(), None)
        if not type_:
            raise Mistake('a task may have one scaling "cpu" and one scaling "mem"', block.start)
        _set_scaling_type(policy, type_, block)


def _set_scaling_type(policy: Spec, type_: str, block: Block) -> None:
    if policy["Type"] not in ("", type_):
        at = block.body.attributes["type"].value.start
        raise Mistake(f'the type of this scaling block must be "{type_}"', at)
    policy["Type"] = type_


def _hand_down(short: Spec, task: Spec, owner: Instance) -> None:
    """Each task gets a copy of what its group or job shares, and that counts as expansion."""
    if short["vault"] or short["secret"]:
        owner.scope.budget.spend(size_of([short["vault"], short["secret"]]), owner.block.start)
    task["Vault"] = task["Vault"] or short["vault"]


def _group(group: Spec, short: Spec, text_of: TextOf) -> None:
    _split_ports(group)
    for task in group["Tasks"] or ():
        _hand_down(short, task, text_of(group))
        if short["secret"]:  # Nomad repeats a task's own, where it means to add the group's
            task["Secrets"] = task["Secrets"] * 2 if task["Secrets"] else short["secret"]
    if scaling := group["Scaling"]:
        block = text_of(scaling).block
        if "max" not in block.body.attributes:
            raise Mistake('a scaling block needs the argument "max"', block.body.start)
        _set_scaling_type(scaling, "horizontal", block)


def _own_group(task: Spec) -> Spec:
    group = KINDS["Group"].unset | {"Name": task["Name"], "Tasks": [task]}
    KINDS["Group"].drop_omitted(group)
    return group


def _job(job: Spec, short: Spec, text: Instance) -> None:
    for key in ("ID", "Name"):
        job[key] = text.block.labels[0] if job[key] is None else job[key]
    if short["task"]:
        job["TaskGroups"] = [*map(_own_group, short["task"]), *(job["TaskGroups"] or ())]
    for group in job["TaskGroups"] or ():
        for task in group["Tasks"] or ():
            _hand_down(short, task, text)
            if short["secret"]:
                task["Secrets"] = (task["Secrets"] or []) + short["secret"]
