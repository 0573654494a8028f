"""From a job file to a job."""

from embedded_agent.jobspec.admission import DEFAULT_RULES, InvalidJob, admit
from embedded_agent.jobspec.document import read_document
from embedded_agent.model.draft import JobSource
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.rules import Rules


def parse(source: JobSource) -> Spec:
    """The job as `nomad job run -output` prints it, with no defaults and no validation."""
    return read_document(source).spec


def read_job(source: JobSource, *, namespace: str = "default", rules: Rules = DEFAULT_RULES) -> Job:
    """`namespace` is for a job that names none."""
    # In JSON, keys that we do not know go to the server, which may know them.
    document = read_document(source, lenient=source.format == "json")
    try:
        return admit(document.spec, namespace=namespace, rules=rules)
    except InvalidJob as invalid:
        raise document.error(str(invalid), invalid.problem.path) from None
