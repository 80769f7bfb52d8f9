"""What the owner does with policies: deploy, watch, audit, apply, move and delete them, and what they rest on."""

import io
import secrets
import threading
from contextlib import nullcontext
from functools import partial
from pathlib import PurePath
from typing import Annotated, NamedTuple

from cachetools import TTLCache
from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from ..datasets import TableFormat, check_writable
from ..decisions import Json
from ..errors import InputError, NotFound
from ..serving import Policy, PolicyStore
from ..serving.audits import AuditQueue, Audits, Receipt
from ..serving.bundle import SUFFIX, export_policy, import_bundle
from ..serving.labels import Audited
from ..serving.policy import Keeping
from ..serving.status import PolicyActivity, PolicyHealth
from ..studies.jobs import JobState, Progress
from ..studies.policies import applying, deleting, renewing
from ..studies.policies.models import open_policy
from ..studies.policies.rows import read_rows
from ..studies.runs import deployment
from .context import Context, Ctx, Router
from .decide import OpenedPolicy, opened
from .replies import download
from .runs import MaxError
from .served import ServedCalls
from .stored import ReadStore, store_of
from .uploads import Reading, Uploads, read_upload

RESULTS_HELD, RESULT_SECONDS = 4, 3600

router = Router(prefix="/api")


class KeepingRequest(BaseModel):
    audit_rate: float | None = None
    audit_days: float | None = None


class Deployment(KeepingRequest):
    run_id: str = Field(max_length=100)
    name: str = Field("", max_length=100)
    cascade: bool = False
    max_error: float | None = Field(None, gt=0, lt=1)
    replace: bool = False


class Rollback(BaseModel):
    version: int | None = Field(None, gt=0)


class AuditLabels(BaseModel):
    audits: list[Audited] = Field(max_length=5000)


class Application(Reading):
    format: TableFormat = "csv"
    watch: bool = True


class NewRenewal(Reading):
    upload: str = Field("", max_length=100)  # more labelled rows to teach with
    new_labels: list[str] = Field([], max_length=255)


class PolicyList(BaseModel):
    policies: list[PolicyHealth]
    keeping: Keeping  # what a new policy keeps unless told otherwise


class PolicyDetail(BaseModel):
    health: PolicyHealth
    policy: deployment.DescribedPolicy | None  # None where it is damaged, as is the next
    activity: PolicyActivity | None


class AppliedTable(BaseModel):
    applied: applying.Applied
    address: str  # of the table, for an hour


class Dependents(BaseModel):
    dependents: list[str]


def _described(policy: Policy, ctx: Context, request: Request) -> deployment.DescribedPolicy:
    return deployment.describe(policy, str(request.base_url), ctx.settings)


@router.get("/runs/{run_id}/cascade")
def cascade(run_id: str, store: ReadStore, max_error: MaxError = None) -> deployment.Cascades:
    return deployment.cascades_of(store, run_id, max_error)


@router.post("/policies", status_code=201)
def deploy(asked: Deployment, ctx: Ctx, request: Request) -> deployment.DescribedPolicy:
    policy = deployment.policy_of(store_of(ctx), asked.run_id, asked.name, asked.cascade, asked.max_error)
    saved = deployment.save_policy(ctx.settings, policy, asked.replace, asked.audit_rate, asked.audit_days)
    return _described(saved, ctx, request)


@router.get("/policies")
def policies(ctx: Ctx, request: Request) -> list[deployment.DescribedPolicy]:
    return [_described(policy, ctx, request) for policy in PolicyStore(ctx.settings).readable()]


@router.get("/policy-health")
def all_health(ctx: Ctx) -> PolicyList:
    """Every policy, damaged ones too."""
    stored = PolicyStore(ctx.settings)
    healths = [opened(name, ctx).health() for name in stored.names()]
    return PolicyList(policies=healths, keeping=stored.keeping_for("", None, None))


@router.post("/policies/import", status_code=201)
async def import_(
    request: Request,
    ctx: Ctx,
    name: str = "",
    replace: bool = False,
    audit_rate: float | None = None,
    audit_days: float | None = None,
) -> deployment.DescribedPolicy:
    """The body is an exported file."""
    with ctx.service(Uploads).admitted():
        work = partial(import_bundle, PolicyStore(ctx.settings), await request.body())
        return _described(await run_in_threadpool(work, name, replace, audit_rate, audit_days), ctx, request)


@router.get("/policies/{name}")
def detail(policy: OpenedPolicy, ctx: Ctx, request: Request) -> PolicyDetail:
    if (health := policy.health()).condition == "damaged":
        return PolicyDetail(health=health, policy=None, activity=None)
    return PolicyDetail(health=health, policy=_described(policy.current, ctx, request), activity=policy.activity())


@router.delete("/policies/{name}")
def delete(policy: OpenedPolicy) -> Json:
    policy.delete()
    return {"deleted": policy.name}


@router.post("/policies/{name}/rollback")
def roll_back(policy: OpenedPolicy, asked: Rollback) -> PolicyHealth:
    policy.roll_back(asked.version)
    return policy.health()


@router.post("/policies/{name}/resume")
def resume(policy: OpenedPolicy) -> PolicyHealth:
    policy.resume()
    return policy.health()


@router.post("/policies/{name}/keeping")
def keep(policy: OpenedPolicy, asked: KeepingRequest) -> Keeping:
    return policy.keep(asked.audit_rate, asked.audit_days)


@router.get("/policies/{name}/export")
def export(policy: OpenedPolicy) -> Response:
    export_policy(policy.current, file := io.BytesIO())
    return download(policy.name + SUFFIX, file.getvalue())


@router.get("/policies/{name}/audits")
def audits(policy: OpenedPolicy, limit: Annotated[int, Query(ge=1, le=1000)] = 20) -> AuditQueue:
    """The next calls to label, without the policy's answers. The same ones come until they are labelled."""
    return Audits(policy.traffic).hand_out(policy.name, limit)


@router.post("/policies/{name}/audits")
def label_audits(policy: OpenedPolicy, asked: AuditLabels) -> Receipt:
    """Only a call that was drawn counts."""
    return policy.audit(asked.audits)


@router.get("/policies/{name}/renewal")
def renewal(policy: OpenedPolicy, ctx: Ctx) -> renewing.Renewal:
    return renewing.renewal_of(policy, store_of(ctx))


@router.post("/policies/{name}/renewal", status_code=201)
def start_renewal(policy: OpenedPolicy, asked: NewRenewal, ctx: Ctx) -> renewing.Renewal:
    """Starts a labelling job. Its run, deployed under the policy's name, is the next version."""
    options = renewing.teaching_options(policy, asked.options())
    more = read_upload(ctx, asked.upload, options).cases if asked.upload else []
    renewing.start_renewal(policy, store_of(ctx), asked.new_labels, more)
    return renewal(policy, ctx)


@router.post("/policies/{name}/renewal/compare", status_code=202, responses={200: {"model": renewing.OldAgainstNew}})
def compare_renewal(policy: OpenedPolicy, ctx: Ctx) -> JobState:
    if not (run_id := renewal(policy, ctx).run_id):
        raise InputError(f"No renewal of {policy.name} has ended in a proof yet.")
    work = partial(renewing.conclude, ctx.lab, store_of(ctx), policy.current, run_id, False)
    return ctx.jobs.start("renewal", work).describe()


class _File(NamedTuple):
    name: str
    data: bytes


class _Results:
    """Like uploads, the tables that are made from them are never written down."""

    def __init__(self, _: Context) -> None:
        self._held: TTLCache[str, _File] = TTLCache(RESULTS_HELD, RESULT_SECONDS)
        self._lock = threading.Lock()

    def add(self, file: _File) -> str:
        with self._lock:
            self._held[result_id := secrets.token_hex(16)] = file
        return result_id

    def get(self, result_id: str) -> _File:
        with self._lock:
            if file := self._held.get(result_id):
                return file
        raise NotFound("The lab no longer holds that table. Apply the policy again.")


@router.post("/policies/{name}/apply", status_code=202, responses={200: {"model": AppliedTable}})
def apply(policy: OpenedPolicy, asked: Application, ctx: Ctx) -> JobState:
    """The job's result says where to fetch the table."""
    current, recorder = policy.current, ctx.service(ServedCalls).recorder
    rows = ctx.service(Uploads).read(asked.upload, asked.options(), partial(read_rows, current))
    check_writable(asked.format, rows.table)

    def work(progress: Progress) -> AppliedTable:
        file = io.BytesIO()
        with open_policy(ctx.lab, current) as models:
            job = applying.Applying(recorder, current, models, rows, asked.watch)
            applied = job.run(asked.format, lambda: nullcontext(file), progress, progress)
        name = f"{PurePath(rows.table.name).stem}-{current.name}.{asked.format}"
        result_id = ctx.service(_Results).add(_File(name, file.getvalue()))
        return AppliedTable(applied=applied, address=f"/api/applied/{result_id}")

    return ctx.jobs.start("apply", work).describe()


@router.get("/applied/{result_id}")
def applied_table(result_id: str, ctx: Ctx) -> Response:
    return download(*ctx.service(_Results).get(result_id))


@router.get("/runs/{run_id}/dependents")
def run_dependents(run_id: str, ctx: Ctx) -> Dependents:
    return Dependents(dependents=deleting.run_dependents(ctx.settings, store_of(ctx).get(run_id).id))


@router.get("/deletable-models")
def deletable_models(ctx: Ctx) -> list[str]:
    return deleting.deletable_models(ctx.settings)


@router.get("/models/{key}/dependents")
def model_dependents(key: str, ctx: Ctx) -> Dependents:
    return Dependents(dependents=deleting.model_dependents(ctx.settings, store_of(ctx), key))


@router.delete("/models/{key}")
def delete_model(key: str, ctx: Ctx, force: bool = False) -> Json:
    deleting.delete_model(ctx.lab, store_of(ctx), key, force)
    return {"deleted": key}
