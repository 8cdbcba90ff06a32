import threading

import pytest

from kg_core.errors import InputError, NotFoundError, StoreError
from kg_core.progress import track_step
from kg_services import jobs
from kg_services.jobs import JobRunner
from tests.support.processes import wait_until


@pytest.fixture
def runner(tmp_path):
    runner = JobRunner(tmp_path)
    yield runner
    runner.close()


def wait_for_status(runner, job, status):
    wait_until(lambda: runner.get_job(job.id).status == status)
    return runner.get_job(job.id)


def test_get_job_from_another_runner_has_steps_and_then_result(runner, tmp_path):
    release_event, other_runner = threading.Event(), JobRunner(tmp_path)

    def run_task():
        with track_step("Waiting"):
            release_event.wait(90)
        return {"text": "a\nb"}

    job = runner.submit_job(run_task)
    wait_until(lambda: other_runner.get_job(job.id).steps == ["Waiting"])
    other_runner.delete_expired_jobs(-1)
    assert other_runner.get_job(job.id).status == "running"
    release_event.set()
    assert wait_for_status(other_runner, job, "succeeded").result == {"text": "a\nb"}


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (InputError("Bad row."), "Bad row."),
        (KeyError("secret"), "The job failed. The log has the cause."),
    ],
)
def test_failed_job_shows_only_a_user_facing_error(runner, error, expected):
    def run_task():
        raise error

    assert wait_for_status(runner, runner.submit_job(run_task), "failed").error == expected


def test_get_job_whose_process_exited_is_failed(runner, tmp_path):
    job_id = "0" * 32
    (tmp_path / f"{job_id}.job").write_text(f'{{"id": "{job_id}", "status": "running"}}\n{{"id')
    assert "server stopped" in runner.get_job(job_id).error


@pytest.mark.parametrize("job_id", ["1" * 32, "../outside", ""])
def test_get_job_with_unknown_id_raises(runner, job_id):
    with pytest.raises(NotFoundError):
        runner.get_job(job_id)


def test_submit_job_over_the_pending_limit_raises(runner):
    release_event = threading.Event()
    for _ in range(jobs.MAX_PENDING_JOBS):
        runner.submit_job(lambda: release_event.wait(90))
    with pytest.raises(StoreError, match="pending"):
        runner.submit_job(list)
    release_event.set()
