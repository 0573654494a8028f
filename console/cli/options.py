"""The options that commands share. Each decorator names the arguments that it passes.

This module is part of `--help`, so it imports nothing else until a command runs.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import click

from console.cli import completion

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


def _together(*decorators: Decorator) -> Decorator:
    return lambda callback: functools.reduce(lambda f, each: each(f), decorators[::-1], callback)


def _gathered(argument: str, struct_path: str, *options: Decorator) -> Decorator:
    """Options whose values reach the command as one struct, which has a field for each."""

    def gather(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def call(**values: Any) -> Any:
            module, _, name = struct_path.rpartition(".")
            struct = getattr(importlib.import_module(module), name)
            own = {key: values.pop(key) for key in struct.__struct_fields__ if key in values}
            given = {key: value for key, value in own.items() if value is not None}
            return callback(**values, **{argument: struct(**given)})

        return call

    return _together(*options, gather)


def _flag(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, help=text)


def _value(name: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(name, metavar=metavar, help=text, **more)


def _many(name: str, argument: str, metavar: str, text: str, **more: Any) -> Decorator:
    return click.option(name, argument, multiple=True, metavar=metavar, help=text, **more)


def seconds(text: str) -> float:
    """The `type` of an option that takes a duration."""
    from embedded_agent.hcl.durations import SECOND, parse_duration

    nanoseconds = parse_duration(text)
    if nanoseconds < 0:
        raise ValueError("a duration cannot be negative")
    return nanoseconds / SECOND


def _start_debug_log(_context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from console import debug_log

        debug_log.write_to(sys.stderr)


debug = click.option(
    "--debug",
    is_flag=True,
    envvar="NOMADTUI_DEBUG",
    expose_value=False,
    callback=_start_debug_log,
    help="Log each request and write, with no secrets. [NOMADTUI_DEBUG]",
)

_FILE = click.Path()  # whoever reads it says what is wrong with it; this completes its name

# output_format: "text", "json" or "markdown"
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="The form of the report.",
)

# show_values: bool
show_values = _flag("--show-values", "Show the values that are hidden, secrets too.")

# write_to: Choice | None
write_to = click.option(
    "--write-to",
    type=click.Choice(["variable", "expression"]),
    help="What --write changes where a value is not a plain one.",
)

# config: tuple[str, ...], sysroot: str | None
host = _together(
    _many("--config", "config", "PATH", "A Nomad client config for this host.", type=_FILE),
    _value(
        "--sysroot",
        "DIR",
        "Read the host's hardware from a tree that stands for /.",
        type=click.Path(exists=True, file_okay=False),
    ),
)

# choice: ClusterChoice, which holds the `host` options too
cluster = _gathered(
    "choice",
    "console.clusters.choice.ClusterChoice",
    _flag("--embedded", "Use this host and a local ledger (the default)."),
    _flag("--demo", "Use a made-up fleet."),
    _value("--demo-nodes", "N", "The demo, with N nodes.", type=click.IntRange(1, 50_000)),
    _value("--snapshot", "FILE", "Use a saved snapshot.", type=_FILE),
    _value(
        "--context",
        "NAME",
        "Use a context of the settings. [NOMADTUI_CONTEXT]",
        shell_complete=completion.contexts,
    ),
    _value("--address", "URL", "Use the Nomad at this address. [NOMAD_ADDR]"),
    _value("--token", "SECRET", "The ACL token. [NOMAD_TOKEN]"),
    _value("--namespace", "NAME", "For jobs that name none. [NOMAD_NAMESPACE]"),
    _value("--region", "NAME", "The region to ask. [NOMAD_REGION]"),
    _value("--http-auth", "USER:PASS", "HTTP basic authentication. [NOMAD_HTTP_AUTH]"),
    _value("--ca-cert", "FILE", "The CA to trust. [NOMAD_CACERT]", type=_FILE),
    _value("--ca-path", "DIR", "A folder of CAs to trust. [NOMAD_CAPATH]", type=_FILE),
    _value("--client-cert", "FILE", "For mutual TLS. [NOMAD_CLIENT_CERT]", type=_FILE),
    _value("--client-key", "FILE", "Its key. [NOMAD_CLIENT_KEY]", type=_FILE),
    _value("--tls-server-name", "NAME", "The name to verify. [NOMAD_TLS_SERVER_NAME]"),
    _flag("--tls-skip-verify", "Verify no certificate. [NOMAD_SKIP_VERIFY]"),
    _flag("--read-only", "Make every write to the cluster impossible."),
    host,
    debug,
)

# prometheus: PrometheusFlags, whose `contact()` is None if they name none
prometheus = _gathered(
    "prometheus",
    "console.cli.prometheus_flags.PrometheusFlags",
    _value("--prometheus", "URL", "Read usage from this Prometheus, not the context's."),
    _value("--prometheus-auth", "USER:PASS", "Its login. [NOMADTUI_PROMETHEUS_AUTH]"),
    _value("--prometheus-token", "SECRET", "Its bearer token. [NOMADTUI_PROMETHEUS_TOKEN]"),
    _value("--prometheus-ca-cert", "FILE", "The CA to trust for it.", type=_FILE),
    _value("--prometheus-client-cert", "FILE", "For mutual TLS with it.", type=_FILE),
    _value("--prometheus-client-key", "FILE", "That certificate's key.", type=_FILE),
    _many("--prometheus-label", "prometheus_labels", "NAME=VALUE", "Only series with this label."),
)

# variables: Variables, for `repository.gathering.gather`
variables = _gathered(
    "variables",
    "console.proposing.variables.Variables",
    _many("--var", "assignments", "NAME=VALUE", "Set a variable of the job file."),
    _many("--var-file", "var_files", "FILE", "Set variables from a file.", type=_FILE),
    _many("--allow-read", "readable", "DIR", "Let file() read below DIR too.", type=_FILE),
    click.option("--env", "environment", metavar="NAME", help="An environment of nomadtui.toml."),
)

# job_ids: tuple[str, ...], settings: tuple[str, ...]
jobs = _together(
    _many(
        "--job",
        "job_ids",
        "ID",
        "Start from the cluster's copy of a job.",
        shell_complete=completion.jobs,
    ),
    _many("--set", "settings", "[JOB:]FIELD=VALUE", "Edit a job, as in web/app.cores=2."),
)

_NODES = {"shell_complete": completion.nodes}
_REAL_CHANGES = (
    jobs,
    _value("--changed-since", "REF", "Only jobs whose files changed since this git commit."),
    _flag("--preserve-counts", "Keep the counts that the running jobs have."),
    _flag("--preserve-resources", "Keep the resources that the running tasks have."),
    _flag("--start-stopped", "Also run a folder's jobs that are stopped in the cluster."),
    _flag("--stop-deleted", "Stop the jobs whose files --changed-since finds deleted."),
    _many("--stop", "stops", "JOB", "Stop a job.", shell_complete=completion.jobs),
    _many("--drain", "drains", "NODE", "Drain a node.", **_NODES),
    _value("--deadline", "DURATION", "Of the drains; 0 is none. [default: 1h]", type=seconds),
    _flag("--ignore-system", "Drains leave system jobs running."),
    _many("--undrain", "undrains", "NODE", "End a drain, and take work again.", **_NODES),
)
_SUPPOSED_CHANGES = (
    _many("--lose", "losses", "NODE", "Suppose that a node goes down.", **_NODES),
    _many("--add-node", "additions", "LIKE_NODE", "Suppose one more like it.", **_NODES),
    _flag("--promote", "Suppose that canaries are promoted."),
)
_REQUEST = "console.proposing.request.DraftRequest"

# request: DraftRequest, whose `draft(cluster, sources)` gives the Draft; and `variables`
draft = _together(_gathered("request", _REQUEST, *_REAL_CHANGES, *_SUPPOSED_CHANGES), variables)
committable_draft = _together(_gathered("request", _REQUEST, *_REAL_CHANGES), variables)

# timeout_s: float | None
timeout = click.option(
    "--timeout",
    "timeout_s",
    metavar="DURATION",
    type=seconds,
    help="Fail if the rollout is still running after this long.",
)

# terms: Terms, on which a command commits
terms = _gathered(
    "terms",
    "console.cli.applying.Terms",
    click.option("--yes", "-y", is_flag=True, help="Commit without asking."),
    _flag("--force", "Commit even what does not fit, or Nomad disputes."),
    _flag("--detach", "Return once committed, without following."),
    timeout,
    output_format,
    show_values,
)

# terms: RunTerms, on which a command starts or resumes a run
run_terms = _gathered(
    "terms",
    "console.cli.running.RunTerms",
    click.option("--yes", "-y", is_flag=True, help="Run without asking."),
    click.option(
        "--timeout",
        "timeout_s",
        metavar="DURATION",
        type=seconds,
        help="Stop the run if one wait takes longer; 0 is never. [default: 1h]",
    ),
    _flag("--local-lock", "Run even if the cluster cannot be locked against other workstations."),
    output_format,
)

# job: str, if_version: int | None
one_job = _together(
    click.argument("job", shell_complete=completion.jobs),
    _value(
        "--if-version", "N", "Refuse unless the job is at this version.", type=click.IntRange(0)
    ),
)
